// Ticks many of the panel's models at once, and counts the ticks.

const form = document.getElementById("choice");
const review = document.getElementById("review");

function count() {
  const ticked = form.querySelectorAll(":checked").length;
  document.getElementById("ticked").textContent = ticked;
  review.disabled = ticked === 0;
}

// Only one version in a cell can serve, so this takes the newest that fits.
function tickEach(selector) {
  for (const cell of form.querySelectorAll(".cell.shadow:not(:has(:checked))")) {
    const box = cell.querySelector(selector);
    if (box) box.checked = true;
  }
  count();
}

if (review) {
  for (const event of ["change", "redrawn", "pageshow"]) addEventListener(event, count);
  form.addEventListener("reset", () => setTimeout(count));
  document.getElementById("tick-ready").onclick = () => tickEach("[data-ready]");
  document.getElementById("tick-all").onclick = () => tickEach("[name=model]");
}
