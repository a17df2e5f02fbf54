// The download is posted, so that what the user hides is never in a URL. As a module, this runs only once.
document.addEventListener("click", async (event) => {
  const button = event.target.closest("#download");
  if (!button) return;
  const problem = document.getElementById("download-problem");
  problem.textContent = "";
  try {
    await download("/export", { method: "POST", body: new URLSearchParams(new FormData(button.form)) });
  } catch (error) {
    problem.textContent = `Nothing was downloaded. ${error.message}`;
  }
});
