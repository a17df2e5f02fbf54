// Signs the page's requests. The token is kept in this origin's storage and never in a cookie, because a
// browser sends cookies to every port of a host.
{
  // Returns the headers that every request to the inspector needs.
  window.tokenHeaders = () => ({ "X-Inspector-Key": localStorage.key_to_act ?? "" });

  window.saveFile = (blob, name) => {
    const link = document.createElement("a");
    link.download = name;
    link.href = URL.createObjectURL(blob);
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  };

  // Saves the file that a request answers with.
  window.download = async (url, options = {}) => {
    const response = await fetch(url, { ...options, headers: tokenHeaders() });
    if (!response.ok) throw new Error(await response.text());
    saveFile(await response.blob(), response.headers.get("Content-Disposition")?.split('"')[1] ?? options.name ?? "");
  };

  // Fetches this address again with the token, and writes the reply in place of the loader page. The request is
  // synchronous, so that the browser parses, scrolls and loads the page as if it had come at once.
  function writePage() {
    const request = new XMLHttpRequest();
    request.open("GET", location.href, false);
    for (const [name, value] of Object.entries(tokenHeaders())) request.setRequestHeader(name, value);
    request.send();
    if (request.getResponseHeader("Content-Disposition")) return download(location.href);
    history.replaceState(null, "", request.responseURL + location.hash);
    const isPage = request.getResponseHeader("Content-Type")?.startsWith("text/html");
    document.write(isPage ? request.responseText : `<plaintext>${request.responseText}`);
  }

  const address = new URL(location);
  const token = address.searchParams.get("token");
  if (token !== null) {
    address.searchParams.delete("token");
    history.replaceState(null, "", address);
  }

  if ("loader" in document.currentScript.dataset) {
    writePage();
  } else {
    // A wrong token would have brought the loader, so this one is right.
    if (token) localStorage.key_to_act = token;
    document.addEventListener("htmx:config:request", (event) => Object.assign(event.detail.ctx.request.headers, tokenHeaders()));
    document.addEventListener("click", (event) => {
      const link = event.target.closest("a[download]");
      if (event.defaultPrevented || link?.origin !== location.origin) return;
      event.preventDefault();
      download(link.href, { name: link.download }).catch(() => {
        document.getElementById("toast").replaceWith(document.getElementById("failed").content.cloneNode(true));
      });
    });
  }
}
