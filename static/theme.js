// Light or dark. It runs before the first paint, so the wrong theme never flashes.
{
  const root = document.documentElement;
  if (localStorage.theme) root.dataset.theme = localStorage.theme;

  document.addEventListener("click", (event) => {
    if (!event.target.closest("[data-theme-switch]")) return;
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
    if (root.dataset.theme === system) localStorage.removeItem("theme");
    else localStorage.theme = root.dataset.theme;
  });
}
