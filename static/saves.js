// Loads the editor when a page has one, and runs the open conversation again when its server's code was saved.
{
  const version = new URL(document.currentScript.src).search;
  let restarts = null;

  function look(live) {
    if (document.getElementById("editor")) import(`/static/editor.js${version}`);
    const watching = document.getElementById("watching");
    const before = restarts;
    restarts = watching && Number(watching.dataset.restarts);
    // Only a save made while this page was open: merely opening a conversation must not run its tool.
    if (live && before !== null && restarts > before) watching.requestSubmit();
  }

  document.addEventListener("htmx:after:swap", (event) => look(event.detail.ctx.live));
  look(false);
}
