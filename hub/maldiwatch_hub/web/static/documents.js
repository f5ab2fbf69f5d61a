// Asks for a document, which can take a minute, and saves it. A refusal appears beside its form.

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.document) return;
  event.preventDefault();
  const [button, status, problem] = ["button", "[role=status]", "[role=alert]"].map((part) =>
    form.querySelector(part),
  );
  button.disabled = true;
  problem.textContent = "";
  status.textContent = "Making it. A large panel's year can take a minute.";
  try {
    const response = await fetch(form.dataset.document, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(Object.fromEntries(new FormData(form))),
    });
    if (response.ok) status.replaceChildren("Made ", await save(response), ". Open it to print it.");
    else problem.textContent = (await response.json()).detail;
  } catch {
    problem.textContent = "No document came. Reload the page and try again.";
  }
  if (problem.textContent) status.textContent = "";
  button.disabled = false;
});

async function save(response) {
  const link = document.createElement("a");
  link.download = response.headers.get("Content-Disposition").match(/filename="(.*)"/)[1];
  link.textContent = link.download;
  link.href = URL.createObjectURL(await response.blob());
  link.click();
  return link;
}
