// The server form shows the fields that go with what was typed. inspector/web/servers/form.py has the same rule.
document.addEventListener("input", (event) => {
  if (event.target.id !== "server-url") return;
  const address = event.target.value.trim();
  if (address.startsWith("${")) return;
  event.target.form.dataset.kind = address && (/^[a-z][a-z0-9+.-]*:\/\//i.test(address) ? "url" : "command");
});

document.addEventListener("animationend", (event) => event.target.matches(".passing") && event.target.remove());
