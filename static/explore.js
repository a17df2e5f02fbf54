// A wide map opens at its call, which may lie far to the right.
{
  const seen = new WeakSet();
  function showCall() {
    const frame = document.querySelector(".flow-frame");
    const call = frame?.querySelector(".flow-start");
    if (!call || seen.has(frame)) return;
    seen.add(frame);
    const box = call.getBBox();
    frame.scrollLeft = box.x + box.width / 2 - frame.clientWidth / 2;
  }
  new MutationObserver(showCall).observe(document.body, { childList: true, subtree: true });
  showCall();
}
