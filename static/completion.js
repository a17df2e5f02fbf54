// The server's suggestions for a prompt's argument or a template's variable.
{
  const PAUSE_MS = 120;
  const popup = () => document.getElementById("completions");
  const completable = (element) => element.matches?.("form[data-complete] textarea.text");
  let timer = null;
  let asking = null;

  function stopAsking() {
    clearTimeout(timer);
    asking?.abort();
  }

  function close(field) {
    popup()?.remove();
    for (const name of ["aria-controls", "aria-activedescendant"]) field.removeAttribute(name);
  }

  async function ask(field) {
    stopAsking();
    asking = new AbortController();
    const body = new URLSearchParams(new FormData(field.form));
    body.set("completing", field.name);
    const headers = tokenHeaders();
    let html = "";
    try {
      const response = await fetch(field.form.dataset.complete, { method: "POST", body, headers, signal: asking.signal });
      if (response.ok) html = await response.text();
    } catch {
      // Either more typing aborted the request, or the inspector has stopped, which live.js reports.
      return;
    }
    close(field);
    if (document.activeElement !== field || !html.trim()) return;
    field.insertAdjacentHTML("afterend", html);
    field.setAttribute("aria-autocomplete", "list");
    field.setAttribute("aria-controls", "completions");
  }

  function highlight(field, chosen) {
    for (const option of popup()?.querySelectorAll("[role=option]") ?? []) option.ariaSelected = option === chosen;
    if (!chosen) return field.removeAttribute("aria-activedescendant");
    field.setAttribute("aria-activedescendant", chosen.id);
    chosen.scrollIntoView({ block: "nearest" });
  }

  function choose(field, option) {
    field.value = option.dataset.value;
    field.dispatchEvent(new Event("input", { bubbles: true }));
    stopAsking();
    close(field);
  }

  document.addEventListener("input", ({ target }) => {
    if (!completable(target)) return;
    stopAsking();
    highlight(target, null);
    timer = setTimeout(() => ask(target), PAUSE_MS);
  });

  // This listens in the capture phase, so that Enter on a suggestion does not also send the form.
  document.addEventListener("keydown", (event) => {
    const field = event.target;
    if (!completable(field) || event.isComposing) return;
    const options = [...(popup()?.querySelectorAll("[role=option]") ?? [])];
    const at = options.findIndex((option) => option.ariaSelected === "true");
    if (options.length && event.key === "ArrowDown") highlight(field, options[(at + 1) % options.length]);
    else if (options.length && event.key === "ArrowUp") highlight(field, options.at(Math.max(at, 0) - 1));
    else if (event.key === "ArrowDown" && !field.value.includes("\n")) ask(field);
    else if (at >= 0 && (event.key === "Enter" || event.key === "Tab")) choose(field, options[at]);
    else if (event.key === "Escape") {
      stopAsking();
      close(field);
    } else return;
    if (event.key === "Tab" || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    event.stopPropagation();
  }, true);

  document.addEventListener("mousedown", (event) => event.target.closest("#completions") && event.preventDefault());
  document.addEventListener("click", ({ target }) => {
    const option = target.closest("#completions [role=option]");
    if (option) choose(popup().previousElementSibling, option);
    else if (completable(target)) ask(target);
  });
  document.addEventListener("focusout", ({ target }) => {
    if (!completable(target)) return;
    stopAsking();
    close(target);
  });
}
