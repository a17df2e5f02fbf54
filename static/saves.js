// Loads the editor when a page has one, and runs the open conversation again when its server's code was saved.
{
  const version = new URL(document.currentScript.src).search;

  function look() {
    if (document.getElementById("editor")) import(`/static/editor.js${version}`);
    const watching = document.getElementById("watching");
    if (!watching) return;
    const { conversation, restarts, outdated } = watching.dataset;
    const seen = JSON.parse(sessionStorage.watched ?? "{}");
    sessionStorage.watched = JSON.stringify({ conversation, restarts });
    // Only the conversation that this tab was following: merely opening another must not run its tool.
    if (conversation === seen.conversation && restarts !== seen.restarts && outdated !== undefined) watching.requestSubmit();
  }

  document.addEventListener("htmx:after:swap", look);
  // By then htmx has taken over the forms.
  document.addEventListener("DOMContentLoaded", () => setTimeout(look));
}
