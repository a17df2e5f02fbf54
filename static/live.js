// Keeps the page current. An event stream sends the page whenever it has changed, and is reopened after each action.
{
  const RETRY_MS = 500;
  // The page that an action brought is painted first.
  const AFTER_ACTION_MS = 50;
  const app = () => document.getElementById("app");
  const offline = (isOffline) => (document.getElementById("offline").hidden = !isOffline);
  const actions = new Set();
  let stamp = document.body.dataset.stamp;
  let stream = null;
  let timer = null;
  let leaving = false;

  // Morphing leaves `hx-morph-skip` elements, such as a half-typed form, alone. This removes those that the new page lacks.
  function dropStale(html) {
    for (const kept of app().querySelectorAll("[hx-morph-skip][id]")) if (!html.includes(`id="${kept.id}"`)) kept.remove();
  }

  async function show(html) {
    const form = app().querySelector("form[data-draft]");
    const toast = [...document.getElementById("toast").children];
    dropStale(html);
    await htmx.swap({ text: html, target: app(), sourceElement: document.body, swap: "outerMorph", select: "#app", live: true });
    document.getElementById("toast").replaceChildren(...toast);
    if (app().querySelector("form[data-draft]") !== form) document.dispatchEvent(new Event("inspector:new-form"));
  }

  // Ignores the stream from now on, and reopens it after a delay. Closing it waits too, as that is work for the server.
  function listenIn(milliseconds) {
    if (stream) stream.onmessage = null;
    clearTimeout(timer);
    timer = setTimeout(listen, milliseconds);
  }

  // A browser opens only six connections to one host, so hidden tabs give theirs up.
  function listen() {
    clearTimeout(timer);
    stream?.close();
    if (document.hidden || actions.size) return;
    stream = new EventSource(`/events?${new URLSearchParams({ page: location.pathname + location.search, stamp, token: localStorage.key_to_act })}`);
    stream.onopen = () => offline(false);
    stream.onerror = () => {
      stream.close();
      offline(!leaving);
      leaving = false;
      listenIn(RETRY_MS);
    };
    stream.onmessage = ({ data, lastEventId }) => {
      stamp = lastEventId;
      show(data);
    };
  }

  // The stream is paused during an action, whose response is a newer page than the stream could bring.
  document.addEventListener("htmx:before:request", ({ detail: { ctx } }) => {
    actions.add(ctx);
    listenIn(AFTER_ACTION_MS);
  });
  document.addEventListener("htmx:after:swap", ({ detail: { ctx } }) => {
    if (ctx.live || ctx.target?.id !== "app") return;
    stamp = ctx.response.headers.get("X-Stamp") ?? "";
    // Only cards came, so the pane is the last round's until the stream replaces it.
    if (!stamp && ctx.hx.pushurl) app().querySelector("aside")?.setAttribute("aria-busy", "true");
  });
  document.addEventListener("htmx:finally:request", ({ detail: { ctx } }) => {
    actions.delete(ctx);
    listenIn(AFTER_ACTION_MS);
  });
  document.addEventListener("visibilitychange", listen);
  addEventListener("beforeunload", () => (leaving = true));
  listen();
}
