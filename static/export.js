// The download is posted, so that what the user hides is never in a URL. As a module, this runs only once.
document.addEventListener("click", async (event) => {
  const button = event.target.closest("#download");
  if (!button) return;
  const problem = document.getElementById("download-problem");
  problem.textContent = "";
  try {
    const response = await fetch("/export", {
      method: "POST",
      headers: { "X-Inspector-Key": localStorage.key_to_act ?? "" },
      body: new URLSearchParams(new FormData(button.form)),
    });
    if (!response.ok) throw new Error(await response.text());
    const link = document.createElement("a");
    link.download = response.headers.get("Content-Disposition").split('"')[1];
    link.href = URL.createObjectURL(await response.blob());
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  } catch (error) {
    problem.textContent = `Nothing was downloaded. ${error.message}`;
  }
});
