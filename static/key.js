// Every port of this host is sent the cookie, so acting also needs a key that only this origin can read.
{
  const given = location.hash.match(/^#key=(\w+)$/);
  if (given) {
    localStorage.key_to_act = given[1];
    history.replaceState(null, "", location.pathname + location.search);
  }
  document.addEventListener("htmx:config:request", (event) => {
    event.detail.ctx.request.headers["X-Inspector-Key"] = localStorage.key_to_act ?? "";
  });
}
