// Focus, scrolling, shortcuts, menus, copying and dropped files.
{
  const find = (selector) => document.querySelector(selector);
  const visible = (selector) => [...document.querySelectorAll(selector)].find((each) => each.checkVisibility());
  const SCROLLERS = ["#nav", "#main", "#work", "#map"];
  let before = null;

  function arrive() {
    // A replay opens at its verdicts, unless it needs an answer or one of its rounds was asked for.
    const atVerdicts = find("#verdicts") && !find("#gaps") && !location.pathname.includes("/rounds/");
    find(".node[aria-current]")?.scrollIntoView({ block: "nearest", container: "nearest" });
    find(atVerdicts ? "main .heading" : ".round.on")?.scrollIntoView({ block: "nearest" });
    (visible("main [aria-invalid=true]") ?? visible("main [data-first]") ?? visible("#send"))?.focus({ preventScroll: atVerdicts });
  }

  document.addEventListener("htmx:before:swap", (event) => {
    if (event.detail.ctx.target?.id !== "app" || event.detail.ctx.live) return;
    before = {
      place: location.pathname.split("/rounds/")[0],
      form: find("main form[id^=form-], #call-form")?.getAttribute("hx-post"),
      focus: document.activeElement.id,
      scroll: SCROLLERS.map((selector) => find(selector)?.scrollTop ?? 0),
    };
  });

  document.addEventListener("htmx:after:swap", (event) => {
    if (!before || event.detail.ctx.live) return;
    const { place, form, focus, scroll } = before;
    before = null;
    const samePlace = place === location.pathname.split("/rounds/")[0];
    SCROLLERS.forEach((selector, index) => {
      if (scroll[index] && (samePlace || selector === "#nav")) find(selector)?.scrollTo(0, scroll[index]);
    });
    const redrawn = form && form === find("main form[id^=form-], #call-form")?.getAttribute("hx-post");
    const stayed = redrawn && event.detail.ctx.request.method === "POST" && focus && document.getElementById(focus);
    const invalid = visible("main [aria-invalid=true]");
    if (stayed && !(invalid && (focus === "send" || stayed.matches("input:not([type=radio]), textarea")))) stayed.focus();
    else arrive();
  });

  document.addEventListener("inspector:new-form", () => {
    if (!document.activeElement.matches("input, textarea, select")) arrive();
  });

  document.addEventListener("keydown", (event) => {
    // A string may hold line breaks, so its field is a textarea. Until it does, Enter sends, as in any field.
    const oneLine = event.target.matches("textarea[rows='1']:not(.mono)") && !event.target.value.includes("\n");
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey || (oneLine && !event.shiftKey && !event.isComposing))) {
      event.preventDefault();
      (event.target.form?.querySelector(".go") ?? find("#send"))?.click();
    } else if (event.key === "/" && !event.target.matches("input:not([type=radio], [type=checkbox]), textarea")) {
      event.preventDefault();
      find("#search").focus();
    } else if (event.key === "Escape") {
      find(".menu[open] > summary")?.focus();
      find(".menu[open]")?.removeAttribute("open");
    }
  });

  document.addEventListener("click", async (event) => {
    for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(event.target);
    if (event.target.closest("[data-dismiss]")) find("#toast").replaceChildren();
    const copier = event.target.closest("[data-copy]");
    if (!copier) return;
    const label = (copier.dataset.label ??= copier.textContent);
    try {
      await navigator.clipboard.writeText(copier.dataset.copy);
      copier.textContent = "Copied";
    } catch {
      prompt("The browser keeps the clipboard closed. Copy from here:", copier.dataset.copy);
    }
    setTimeout(() => (copier.textContent = label), 1500);
  });

  const carriesFiles = (event) => event.dataTransfer.types.includes("Files") && !event.target.matches?.("[type=file]");
  document.addEventListener("dragover", (event) => {
    if (!carriesFiles(event)) return;
    event.preventDefault();
    find("#drop").hidden = false;
  });
  document.addEventListener("dragleave", () => (find("#drop").hidden = true));
  document.addEventListener("drop", (event) => {
    find("#drop").hidden = true;
    if (!carriesFiles(event)) return;
    event.preventDefault();
    const input = find("#import input");
    input.files = event.dataTransfer.files;
    input.dispatchEvent(new Event("change", { bubbles: true }));
  });
  // Otherwise choosing the same file again, once mended, would not count as a change.
  document.addEventListener("htmx:finally:request", (event) => event.target.id === "import" && event.target.reset());

  arrive();
}
