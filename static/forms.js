// Forms are drawn on the server. This asks for redraws, and keeps what was typed across reloads.
{
  const key = (form) => `draft:${form.dataset.draft}`;
  const current = () => document.querySelector("form[data-draft]");

  function remember(form) {
    try {
      sessionStorage.setItem(key(form), new URLSearchParams(new FormData(form)));
    } catch {
      // Too large to keep. The form itself still has it.
      sessionStorage.removeItem(key(form));
    }
  }

  function redraw(form, fields) {
    const values = { ...Object.fromEntries(fields), do: "redraw" };
    htmx.ajax("POST", form.getAttribute("hx-post"), { values });
  }

  let restored = null;

  function restore() {
    const form = current();
    // A swap that brought only a toast leaves the same form.
    if (!form || form === restored) return;
    restored = form;
    if (!("fresh" in form.dataset)) return remember(form);
    const typed = sessionStorage.getItem(key(form));
    if (typed === null) return;
    sessionStorage.removeItem(key(form));
    const fields = new URLSearchParams(typed);
    fields.delete("asks");
    redraw(form, fields);
  }

  document.addEventListener("input", (event) => event.target.form?.dataset.draft && remember(event.target.form));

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

  // Once the server has a form's text, it either recorded it or draws it again.
  document.addEventListener("htmx:after:request", (event) => {
    const { sourceElement, response, outdated, hx } = event.detail.ctx;
    const taken = response.status === 200 && (!outdated || hx.pushurl !== "false");
    if (taken && sourceElement.dataset.draft) sessionStorage.removeItem(key(sourceElement));
  });
  document.addEventListener("htmx:after:swap", (event) => event.detail.ctx.live || restore());
  document.addEventListener("inspector:new-form", restore);
  document.addEventListener("DOMContentLoaded", restore);
}
