// Guards against double clicks, held keys and late responses, so that each press acts once, on the page it was meant for.
{
  const SETTLE_MS = 500;
  const SLOW_MS = 200;
  const root = document.documentElement;
  const PRESSING = ["Enter", " ", "Control", "Meta"];
  // These are meant to be pressed many times in a row.
  const REPEATABLE = ".add, [value=step]";
  let timer = null;
  let held = false;

  // For a moment after a new page arrives, the keyboard cannot press its buttons: a second Enter was meant for the
  // page before. Any other input ends that moment.
  function settle() {
    root.dataset.settling = "";
    clearTimeout(timer);
    timer = setTimeout(settled, SETTLE_MS);
  }
  const settled = () => delete root.dataset.settling;

  document.addEventListener("htmx:before:swap", ({ detail: { ctx } }) => {
    const byMouse = ctx.request?.method === "GET" && ctx.sourceEvent?.detail > 0;
    if (ctx.target?.id === "app" && ctx.sourceElement !== document.body && !byMouse) settle();
  });
  document.addEventListener("inspector:new-form", settle);
  for (const type of ["input", "pointerdown"]) addEventListener(type, settled, true);
  addEventListener("keydown", (event) => (PRESSING.includes(event.key) ? (held = event.repeat) : settled()), true);
  addEventListener("keyup", () => (held = false), true);

  // Drops double clicks, and presses by keyboard that come too early. Those, like Enter in a field, have a `detail` of 0.
  addEventListener(
    "click",
    (event) => {
      const button = event.target.closest("button");
      if (!button || button.matches(REPEATABLE)) return;
      const early = event.detail === 0 && (held || "settling" in root.dataset);
      if (!early && event.detail < 2) return;
      if (early) settle();
      event.preventDefault();
      event.stopPropagation();
    },
    true,
  );

  // Ctrl, ⌘ or Shift opens a link in a new tab or window. htmx would cancel that click, and do nothing.
  addEventListener(
    "click",
    (event) => {
      const modified = event.ctrlKey || event.metaKey || event.shiftKey;
      if (modified && event.target.closest("a[href]:not([download])")) event.stopPropagation();
    },
    true,
  );

  const underWay = new Set();
  let latest = null;
  let pages = 0;
  document.addEventListener("htmx:before:swap", ({ detail: { ctx } }) => ctx.target?.id === "app" && !ctx.live && pages++);

  // Drops a second press while the first is under way. htmx would queue it, and send it afterwards.
  document.addEventListener("htmx:config:request", (event) => {
    const { sourceElement, sourceEvent, request } = event.detail.ctx;
    const pressed = request.method === "POST" && ["click", "submit"].includes(sourceEvent?.type);
    const again = [...underWay].some((other) => other.sourceElement === sourceElement);
    if (pressed && again && !sourceElement.hasAttribute("hx-sync")) event.preventDefault();
  });

  // The last click wins: a page that is still on its way is given up.
  document.addEventListener("htmx:before:request", ({ detail: { ctx } }) => {
    ctx.page = pages;
    if (ctx.sourceElement === document.body) return;
    underWay.add(ctx);
    // A timer, as a delayed CSS transition would keep the browser drawing frames from the start.
    ctx.slowTimer = setTimeout(() => ctx.sourceElement.classList.add("slow"), SLOW_MS);
    if (!["app", "work"].includes(ctx.target?.id)) return;
    if (underWay.has(latest) && latest.request.method === "GET") latest.request.abort();
    latest = ctx;
  });
  document.addEventListener("htmx:finally:request", ({ detail: { ctx } }) => {
    underWay.delete(ctx);
    clearTimeout(ctx.slowTimer);
    ctx.sourceElement.classList.remove("slow");
  });

  document.addEventListener("htmx:after:request", (event) => {
    const { ctx } = event.detail;
    // Another page has come meanwhile. Only the last click may replace that.
    if (ctx === latest && !ctx.target.isConnected) ctx.target = document.getElementById(ctx.target.id);
    ctx.outdated = ctx !== latest && ctx.page !== pages && ["app", "work"].includes(ctx.target.id);
    if (ctx.outdated && !ctx.hx.retarget) event.preventDefault();
    // htmx swaps in an error too, and one that is neither a page nor a toast would leave nothing.
    if (ctx.response.status < 400 || ctx.hx.retarget || ctx.text.includes('id="app"')) return;
    event.preventDefault();
    const notice = document.getElementById("failed").content.firstElementChild.cloneNode(true);
    notice.querySelector(".prose").append(` (HTTP ${ctx.response.status}).`);
    document.getElementById("toast").replaceWith(notice);
  });
}
