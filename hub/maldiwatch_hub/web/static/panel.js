// Keeps the ticks on the panel through its live updates, and counts them.

const form = document.getElementById("choice");
const review = document.getElementById("review");
const boxes = (within = form) => [...within.querySelectorAll("[name=model]")];
const ticked = new Set();

function show() {
  for (const box of boxes()) box.checked = ticked.has(box.value);
  const count = boxes().filter((box) => box.checked).length;
  document.getElementById("ticked").textContent = count;
  review.disabled = count === 0;
}

// Only one version in a cell can serve, so these take the newest.
function tickEach(choose) {
  for (const cell of form.querySelectorAll(".cell.shadow")) {
    const box = boxes(cell).find(choose);
    if (box && !boxes(cell).some((other) => other.checked)) ticked.add(box.value);
  }
  show();
}

function readTicks() {
  for (const box of boxes()) box.checked ? ticked.add(box.value) : ticked.delete(box.value);
  show();
}

if (review) {
  form.addEventListener("change", readTicks);
  addEventListener("pageshow", readTicks);
  document.getElementById("tick-ready").onclick = () => tickEach((box) => "ready" in box.dataset);
  document.getElementById("tick-all").onclick = () => tickEach(() => true);
  form.onreset = () => {
    ticked.clear();
    show();
  };
  const anywhere = { childList: true, subtree: true };
  new MutationObserver(show).observe(document.getElementById("panel"), anywhere);
}
