// Forms are drawn on the server. This asks for redraws, and keeps what was typed across redraws and reloads.
{
  const key = (form) => `draft:${form.dataset.draft}`;
  const current = () => document.querySelector("form[data-draft]");

  // Stores the form's values in this tab, so that they survive a reload.
  function remember(form) {
    try {
      sessionStorage.setItem(key(form), new URLSearchParams(new FormData(form)));
    } catch {
      // Too large to keep. The form itself still has it.
      sessionStorage.removeItem(key(form));
    }
  }

  // The controls that hold input which the inspector has not been sent, each with the number of its last input.
  const unsent = new Map();
  let inputs = 0;
  let redrawing = null;
  let restored = null;
  let caret = null;

  const identity = (form) => form.dataset.draft ?? `${form.id} ${form.getAttribute("hx-post")}`;
  const isText = (control) => ["text", "textarea"].includes(control.type);

  function redraw(form, fields, action) {
    // This request carries all the values that an earlier one did, so that one is no longer needed.
    redrawing?.request.abort();
    const values = { ...Object.fromEntries(fields), do: action || "redraw" };
    htmx.ajax("POST", form.getAttribute("hx-post"), { values, redrawn: form });
  }

  // Fills a newly shown form with the values that were stored for it, by having the server draw it with them.
  function restore() {
    const form = current();
    // A swap that brought only a toast leaves the same form.
    if (!form || form === restored) return;
    restored = form;
    if (!("fresh" in form.dataset)) return remember(form);
    const own = sessionStorage.getItem(key(form));
    const typed = own ?? sessionStorage.getItem(`draft:${form.dataset.earlierDraft}`);
    if (typed === null) return;
    sessionStorage.removeItem(`draft:${form.dataset.earlierDraft}`);
    sessionStorage.setItem(key(form), typed);
    const fields = new URLSearchParams(typed);
    fields.delete("asks");
    // The text is put back at once, so that typing before the redraw arrives adds to it and does not replace it.
    for (const control of own === null ? [] : form.elements) if (isText(control) && fields.has(control.name)) control.value = fields.get(control.name);
    redraw(form, fields, form.dataset.fresh);
  }

  // Returns the control that has taken the place of one which is no longer on the page.
  function successor(control) {
    const form = control.form && [...document.forms].find((other) => identity(other) === identity(control.form));
    const alike = (other) => other.name === control.name && (isText(other) ? isText(control) : other.type === control.type);
    return [...(form?.elements ?? [])].find((other) => alike(other) && (other.type !== "radio" || other.value === control.value));
  }

  // After a swap, copies unsent input and the caret from the replaced controls into their successors.
  function carryOver() {
    for (const [control, number] of [...unsent].sort((first, second) => first[1] - second[1])) {
      if (control.isConnected) continue;
      unsent.delete(control);
      const next = successor(control);
      if (!next) continue;
      Object.assign(next, { value: control.value, checked: control.checked });
      unsent.set(next, number);
      if (next.form.dataset.draft && !("fresh" in next.form.dataset)) remember(next.form);
    }
    const next = caret && !caret.control.isConnected && successor(caret.control);
    if (next && next === document.activeElement && next.value === caret.control.value) next.setSelectionRange(...caret.range);
    caret = null;
  }

  document.addEventListener("input", ({ target: control }) => {
    if (control.form?.dataset.draft) remember(control.form);
    if (control.form?.hasAttribute("hx-morph-skip") && control.name && control.type !== "file") unsent.set(control, ++inputs);
  });

  document.addEventListener("change", (event) => {
    const control = event.target;
    if ("redraw" in control.dataset) redraw(control.form, new FormData(control.form));
    if (!control.dataset.base64Into || !control.files.length) return;
    const reader = new FileReader();
    reader.onload = () => {
      document.getElementById(control.dataset.base64Into).value = reader.result.split(",")[1];
      document.getElementById(control.dataset.typeInto).value = control.files[0].type;
      if (control.form.dataset.draft) remember(control.form);
    };
    reader.readAsDataURL(control.files[0]);
  });

  document.addEventListener("click", (event) => {
    if (event.target.closest("[data-discard]") && current()) sessionStorage.removeItem(key(current()));
  });

  document.addEventListener("htmx:config:request", ({ detail: { ctx } }) => {
    if (ctx.redrawn) redrawing = ctx;
    ctx.inputs = inputs;
  });
  document.addEventListener("htmx:finally:request", ({ detail: { ctx } }) => ctx === redrawing && (redrawing = null));

  // Once the server has a form's text, it either recorded it or draws it again.
  document.addEventListener("htmx:after:request", (event) => {
    const { sourceElement, redrawn, response, outdated, hx, inputs: sent } = event.detail.ctx;
    const form = redrawn ?? sourceElement.closest("form");
    if (!form || response.status !== 200 || (outdated && hx.pushurl === "false")) return;
    if (form.dataset.draft && (redrawn || form === sourceElement)) sessionStorage.removeItem(key(form));
    for (const [control, number] of unsent) if (control.form === form && number <= sent) unsent.delete(control);
  });
  document.addEventListener("htmx:before:swap", () => {
    const control = document.activeElement;
    caret = control.form && isText(control) ? { control, range: [control.selectionStart, control.selectionEnd] } : null;
  });
  document.addEventListener("htmx:after:swap", (event) => {
    if (!event.detail.ctx.live) restore();
    carryOver();
  });
  document.addEventListener("inspector:new-form", restore);
  document.addEventListener("DOMContentLoaded", restore);

  // Forms without `data-draft` may hold credentials, so they are not stored. The browser asks before it drops their text.
  addEventListener("beforeunload", (event) => {
    if ([...unsent.keys()].some((control) => control.isConnected && isText(control) && !control.form.dataset.draft)) event.preventDefault();
  });
}
