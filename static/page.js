// Focus, scrolling, menus, copying and dropped files.
{
  const find = (selector) => document.querySelector(selector);
  const visible = (selector) => [...document.querySelectorAll(selector)].find((element) => element.checkVisibility());
  const SCROLLERS = ["#nav", "#main", "#work", "#map", "#rounds"];
  let before = null;

  // Focuses a control, with the caret after the text that it already holds.
  function enter(control, preventScroll = false) {
    if (control.matches("input[type=text], textarea.text")) control.setSelectionRange(control.value.length, control.value.length);
    control.focus({ preventScroll });
  }

  // Scrolls and sets the focus on a newly shown page.
  // `browsing` keeps the focus out of the fields, where the next shortcut would be typed as text.
  function arrive(browsing = false) {
    // A replay opens at its verdicts, unless it needs an answer or one of its rounds was asked for.
    const atVerdicts = find("#verdicts") && !find("#gaps") && !location.pathname.includes("/rounds/");
    find(".node[aria-current]")?.scrollIntoView({ block: "nearest", container: "nearest" });
    find(atVerdicts ? "main .heading" : ".round.on")?.scrollIntoView({ block: "nearest" });
    const within = find(".round.on") ? ".round.on" : "main";
    const control = !browsing && (visible("main [aria-invalid=true]") ?? visible(`${within} [data-first]`) ?? visible(`${within} #send`));
    if (control) enter(control, atVerdicts);
    else (find(".round.on .title") ?? find("main")).focus({ preventScroll: true });
    uncoverTitle();
  }

  // A page that is only a little too long would stop with its title cut in half.
  function uncoverTitle() {
    for (const scroller of [find("#main"), find("#work")]) {
      const title = find("main h1")?.getBoundingClientRect();
      if (title?.bottom > scroller.getBoundingClientRect().top) scroller.scrollTop = 0;
    }
  }

  // These two listeners carry the focus and the scrolling over from one page to the next.
  document.addEventListener("htmx:before:swap", (event) => {
    if (event.detail.ctx.target?.id !== "app" || event.detail.ctx.live) return;
    before = {
      place: location.pathname.split("/rounds/")[0],
      form: find("main form[id^=form-], #call-form")?.getAttribute("hx-post"),
      focus: document.activeElement.id,
      inPane: document.activeElement.matches("aside .seg a, aside .frame a"),
      onRound: document.activeElement.matches(".round .title, .steps a, .node:focus-visible"),
      scroll: SCROLLERS.map((selector) => find(selector)?.scrollTop ?? 0),
    };
  });

  document.addEventListener("htmx:after:swap", (event) => {
    // A running call has moved on to its next round.
    if (event.detail.ctx.live && find(".round:not(.on) .title:focus") && location.search.includes("follow")) {
      find(".round.on .title")?.focus({ preventScroll: true });
    }
    if (!before || event.detail.ctx.live) return;
    const { place, form, focus, inPane, onRound, scroll } = before;
    before = null;
    const samePlace = place === location.pathname.split("/rounds/")[0];
    SCROLLERS.forEach((selector, index) => {
      if (scroll[index]) find(selector)?.scrollTo(0, samePlace || selector === "#nav" ? scroll[index] : 0);
    });
    const redrawn = form && form === find("main form[id^=form-], #call-form")?.getAttribute("hx-post");
    const { request, sourceElement } = event.detail.ctx;
    const stayed = redrawn && request.method === "POST" && focus && focus !== "main" && document.getElementById(focus);
    // Nothing was sent: a link was followed, or what was typed has been put back.
    const looking = samePlace && (request.method === "GET" || (redrawn && !sourceElement?.form && !sourceElement?.matches("form")));
    const invalid = visible("main [aria-invalid=true]");
    if (stayed && !(invalid && (focus === "send" || stayed.matches("input:not([type=radio]), textarea")))) enter(stayed);
    else if (looking && inPane && find("aside .seg")) find("aside .seg .on").focus();
    else arrive(looking && onRound);
  });

  // The map follows a new round on the event stream, and may have grown past its right edge.
  let mapped = find("#map .node[aria-current]")?.getAttribute("href");
  document.addEventListener("htmx:after:swap", ({ detail: { ctx } }) => {
    const node = find("#map .node[aria-current]");
    if (ctx.live && node && node.getAttribute("href") !== mapped) {
      const [box, frame] = [node.getBoundingClientRect(), find("#map").getBoundingClientRect()];
      find("#map").scrollLeft += Math.max(0, Math.min(box.right - frame.right, box.left - frame.left));
    }
    mapped = node?.getAttribute("href");
  });

  // A form is not redrawn when the server restarts, so its outdated failure to connect is removed here.
  document.addEventListener("htmx:after:swap", () => {
    const restarted = find("[data-restarted]");
    if (!restarted) return;
    delete restarted.dataset.restarted;
    find("[data-unconnected]")?.remove();
  });

  document.addEventListener("inspector:new-form", () => {
    if (!document.activeElement.matches("input, textarea, select")) arrive();
  });

  async function fetchText(url) {
    const reply = await fetch(url, { headers: tokenHeaders() });
    if (!reply.ok) throw new Error(reply.statusText);
    return new Blob([await reply.text()], { type: "text/plain" });
  }

  document.addEventListener("click", async (event) => {
    for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(event.target);
    if (event.target.closest("[data-dismiss]")) find("#toast").replaceChildren();
    const copier = event.target.closest("[data-copy], [data-copy-from]");
    if (!copier) return;
    const { copy, copyFrom } = copier.dataset;
    const label = (copier.dataset.label ??= copier.textContent);
    try {
      // Safari takes the text of a slow reply only as a promise.
      if (copyFrom) await navigator.clipboard.write([new ClipboardItem({ "text/plain": fetchText(copyFrom) })]);
      else await navigator.clipboard.writeText(copy);
      copier.textContent = "Copied";
    } catch {
      if (copyFrom) open(copyFrom);
      else prompt("The browser does not allow access to the clipboard. Copy from here:", copy);
    }
    setTimeout(() => (copier.textContent = label), 1500);
  });

  document.addEventListener("change", ({ target }) => {
    if (!target.dataset.ticks) return;
    for (const box of document.querySelectorAll(`[type=checkbox][form="${target.dataset.ticks}"]`)) box.checked = target.checked;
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
