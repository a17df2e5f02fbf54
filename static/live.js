// Keeps the page current. The stream only says that something changed; the page is then fetched again.
{
  const app = () => document.getElementById("app");
  const offline = (isOffline) => (document.getElementById("offline").hidden = !isOffline);
  let stream = null;
  let announced = null;
  let busy = 0;
  let actions = 0;

  // Parts that must not be redrawn, such as half-typed forms, stay for as long as the server still draws them.
  function dropStale(html) {
    for (const kept of app().querySelectorAll("[hx-morph-skip][id]")) {
      if (!html.includes(`id="${kept.id}"`)) kept.remove();
    }
  }

  async function refresh() {
    if (busy || announced === null) return;
    const stamp = announced;
    announced = null;
    if (stamp === app().dataset.stamp) return;
    const startedAfter = actions;
    busy++;
    try {
      const response = await fetch(location.href);
      const html = await response.text();
      // The user's own action brings a newer page than this one.
      if (actions !== startedAfter) announced ??= stamp;
      else if (response.ok) await show(html);
    } catch {
      offline(true);
    } finally {
      busy--;
    }
    refresh();
  }

  async function show(html) {
    const form = app().querySelector("form[data-draft]");
    const toast = [...document.getElementById("toast").children];
    dropStale(html);
    await htmx.swap({ text: html, target: app(), sourceElement: document.body, swap: "outerMorph", select: "#app", live: true });
    document.getElementById("toast").replaceChildren(...toast);
    if (app().querySelector("form[data-draft]") !== form) document.dispatchEvent(new Event("inspector:new-form"));
  }

  // A browser opens only six connections to one host, so hidden tabs give theirs up.
  function listen() {
    stream?.close();
    if (document.hidden) return;
    stream = new EventSource("/events");
    stream.onerror = () => offline(true);
    stream.onmessage = (event) => {
      offline(false);
      announced = event.data;
      refresh();
    };
  }

  document.addEventListener("htmx:before:request", (event) => {
    event.detail.ctx.counted = true;
    busy++;
    actions++;
  });
  document.addEventListener("htmx:finally:request", (event) => {
    if (event.detail.ctx.counted) busy--;
    refresh();
  });
  document.addEventListener("visibilitychange", listen);
  addEventListener("beforeunload", () => (stream.onerror = null));
  listen();
}
