// The keyboard's shortcuts: "/" searches, and "j" and "k" go to the next and previous row.

export function handleShortcut(event: KeyboardEvent): void {
  const target = event.target as HTMLElement;
  if (event.ctrlKey || event.metaKey || event.altKey || target.matches("input, select")) return;
  if (event.key === "/") {
    const search = document.querySelector<HTMLElement>("input[type=search]");
    if (search) event.preventDefault();
    search?.focus();
  } else if (event.key === "j" || event.key === "k") {
    const rows = [...document.querySelectorAll<HTMLElement>("a.row-link")];
    const place = rows.indexOf(target);
    const firstInView = () => rows.find((row) => row.getBoundingClientRect().top > 0);
    (place < 0 ? firstInView() : rows[place + (event.key === "j" ? 1 : -1)])?.focus();
  }
}
