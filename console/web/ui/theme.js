// Light or dark: as the system is, until the user chooses.

const STORAGE_NAME = "theme";

export function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(STORAGE_NAME) ?? "";
}

export function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  if (document.documentElement.style.colorScheme === (system === "dark" ? "light" : "dark")) {
    localStorage.removeItem(STORAGE_NAME);
  } else {
    localStorage.setItem(STORAGE_NAME, system === "dark" ? "light" : "dark");
  }
  applyTheme();
}
