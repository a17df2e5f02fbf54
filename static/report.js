// Opens a row of a check's report, and scrolls its map to the start.
{
  const chosenIn = new WeakSet();
  const centred = new WeakSet();

  // Until the user picks something, the open row follows the worst finding so far.
  function openFirstToRead() {
    const report = document.getElementById("report");
    const row = report && !chosenIn.has(report) && document.getElementById(report.dataset.opened);
    if (row && !row.open) row.open = true;
  }

  // A wide map opens at its call, which may lie far to the right.
  function showCall() {
    const frame = document.querySelector(".opens[open] .flow-frame");
    const call = frame?.querySelector(".flow-start");
    if (!call || centred.has(frame)) return;
    centred.add(frame);
    const box = call.getBBox();
    frame.scrollLeft = box.x + box.width / 2 - frame.clientWidth / 2;
  }

  addEventListener("click", ({ target }) => {
    if (target.closest(".report-body")) chosenIn.add(target.closest("#report"));
  }, true);
  new MutationObserver(() => {
    openFirstToRead();
    showCall();
  }).observe(document.body, { childList: true, subtree: true, attributeFilter: ["open", "data-opened"] });
  showCall();
}
