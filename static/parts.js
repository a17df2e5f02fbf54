// A page is a tree of parts (inspector/web/parts.py). A request names those that the page holds, and the reply
// has only an empty stand-in for each that has not changed.
{
  // More would not fit in a request's head. The rest are simply sent again.
  const MOST_HELD = 600;
  // These may differ from what the server drew: a menu is open, say, or something is typed.
  const touched = new WeakSet();
  let showPane = () => {};
  const around = function* (element) {
    for (let part = element.closest?.("[data-part]"); part; part = part.parentElement.closest("[data-part]")) yield part;
  };

  // By digest. What a person asks for starts afresh, so that leaves the touched parts out.
  window.heldParts = (evenTouched) => {
    showPane();
    const parts = [...document.querySelectorAll("[data-part]")].filter((part) => evenTouched || !touched.has(part));
    return new Map(parts.slice(0, MOST_HELD).map((part) => [part.dataset.part, part]));
  };

  for (const deed of ["click", "input", "focusin"]) {
    addEventListener(deed, (event) => [...around(event.target)].forEach((part) => touched.add(part)), true);
  }

  document.addEventListener("htmx:before:request", ({ detail: { ctx } }) => {
    if (ctx.target?.id !== "app") return;
    ctx.held = heldParts(false);
    ctx.request.headers["X-Held-Parts"] = [...ctx.held.keys()].join(".");
  });

  document.addEventListener("htmx:before:swap", ({ detail: { ctx, tasks } }) => {
    showPane();
    for (const { target, swapSpec } of ctx.live ? [] : tasks) {
      if (target?.id === "app") Object.assign(swapSpec, { style: "parts", held: ctx.held, sent: ctx.request.method === "POST" });
      // Something inside them is replaced, so their digests no longer stand for them.
      else if (target) for (const part of [...around(target)]) delete part.dataset.part;
    }
  });

  // Makes `old` like `fresh`. Held parts and what is around them stay where they are, so the browser need not style
  // and lay them out again. All else is replaced, and collected in `added`.
  function patch(old, fresh, held, added) {
    for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    touched.delete(old);
    const children = new Set();
    for (const child of [...fresh.childNodes]) {
      const standIns = child.dataset?.held ? [child] : [...(child.querySelectorAll?.("[data-held]") ?? [])];
      const part = held.get(standIns[0]?.dataset.held);
      const holder = part && [...old.children].find((each) => each !== part && each.contains(part));
      if (standIns[0] === child) children.add(part);
      else if (holder && holder.tagName === child.tagName && holder.id === child.id && !children.has(holder)) {
        children.add(patch(holder, child, held, added));
      } else {
        for (const standIn of standIns) standIn.replaceWith(held.get(standIn.dataset.held));
        children.add(child);
        added.push(child);
      }
    }
    for (const child of [...old.childNodes]) if (!children.has(child)) child.remove();
    let next = old.firstChild;
    for (const child of children) {
      if (child === next) next = next.nextSibling;
      else old.insertBefore(child, next);
    }
    return old;
  }

  // The pane is half of what a round brings, and the form is what a person waits for. So the old pane stays for a frame.
  function paneAfterPaint(fresh, held) {
    const [old, pane] = [document, fresh].map((page) => page.querySelector("#work > aside[data-part]"));
    if (!old || !pane) return;
    const standIn = pane.cloneNode();
    held.set((standIn.dataset.held = "pane"), old);
    pane.replaceWith(standIn);
    showPane = () => {
      showPane = () => {};
      old.replaceWith(pane);
      htmx.process(pane);
    };
    requestAnimationFrame(() => setTimeout(() => showPane()));
  }

  htmx.registerExtension("parts", {
    handle_swap(style, target, fragment, { held, sent }) {
      if (style !== "parts") return false;
      const added = [];
      const fresh = fragment.firstElementChild;
      if (!fresh || fresh.dataset.held) return added;
      if (sent) paneAfterPaint(fresh, held);
      patch(target, fresh, held, added);
      return added;
    },
    // A live change is morphed in, which leaves what a person is doing as it is.
    htmx_before_morph_node(old, { newNode }) {
      if (newNode.dataset?.held) return false;
      if (newNode.dataset?.part) touched.add(old);
    },
  });
}
