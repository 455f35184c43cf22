// Light or dark: as the system is, until the user chooses.

const STORAGE_NAME = "theme";

export function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(STORAGE_NAME) ?? "";
}

export function switchTheme() {
  const notSystem = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  if (document.documentElement.style.colorScheme === notSystem) localStorage.removeItem(STORAGE_NAME);
  else localStorage.setItem(STORAGE_NAME, notSystem);
  applyTheme();
}
