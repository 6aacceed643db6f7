// On a narrow screen, a figure opens at full size when it is tapped, and a table says that it has more columns.
addEventListener("DOMContentLoaded", () => {
  const hint = (text) => Object.assign(document.createElement("p"), { className: "capsnb-hint", textContent: text });
  const showWhile = (element, note, isTrue) => new ResizeObserver(() => (note.hidden = !isTrue())).observe(element);

  const dialog = Object.assign(document.createElement("dialog"), { className: "capsnb-enlarged" });
  dialog.innerHTML = '<form method="dialog"><button>Close</button></form><img alt="">';
  dialog.addEventListener("click", () => dialog.close());
  document.body.append(dialog);

  for (const image of document.querySelectorAll(".capsnb figure > img")) {
    const fullWidth = Number(image.getAttribute("width"));
    const enlarge = () => {
      Object.assign(dialog.querySelector("img"), { src: image.src, alt: image.alt, width: 1.2 * fullWidth });
      dialog.showModal();
    };
    const button = Object.assign(document.createElement("button"), { className: "capsnb-hint", textContent: "Enlarge" });
    for (const element of [image, button]) element.addEventListener("click", enlarge);
    image.after(button);
    showWhile(image, button, () => image.clientWidth < 0.8 * fullWidth);
  }

  // On the half-hour route, every page that a link leads to has its code folded.
  const isPlain = new URLSearchParams(location.search).has("plain");
  const inTheBook = [...document.querySelectorAll("a.internal, .prev-next-area a")].filter((link) => link.pathname != location.pathname);
  const leadTo = (search) => inTheBook.forEach((link) => (link.search = search));
  if (isPlain || document.getElementById("a-half-hour-route")) leadTo("?plain");
  if (isPlain && !document.getElementById("a-half-hour-route")) {
    const back = Object.assign(hint(""), { innerHTML: "<a>Back to the half-hour route</a> " });
    back.firstChild.href = `${document.documentElement.dataset.content_root}route.html`;
    const button = Object.assign(document.createElement("button"), { className: "capsnb-hint", textContent: "Unfold the code" });
    document.querySelector("article").append(back);
    back.append(button);
    document.body.classList.add("capsnb-plain");
    button.addEventListener("click", () => (document.body.classList.remove("capsnb-plain"), leadTo(""), button.remove()));
  }

  // A closed check would be missing from the printed page.
  addEventListener("beforeprint", () => {
    for (const details of document.querySelectorAll(".capsnb-checks, :is(.capsnb-checks, .capsnb-verdicts) details")) details.open = true;
  });

  // On a phone, the drawer of sections would stay open over the one that was tapped.
  for (const link of document.querySelectorAll(".bd-sidebar-secondary a, #pst-secondary-sidebar-modal a")) {
    link.addEventListener("click", () => {
      link.closest("dialog")?.close();
      for (const box of document.querySelectorAll("input.sidebar-toggle")) box.checked = false;
    });
  }

  // A name such as Early_blight may wrap at its underscores.
  for (const cell of document.querySelectorAll(".capsnb-table tbody th")) {
    const parts = cell.textContent.split(/(?<=_)(?!_)/);
    cell.replaceChildren(...parts.flatMap((part) => [part, document.createElement("wbr")]));
  }

  for (const table of document.querySelectorAll(".capsnb-table, article .pst-scrollable-table-container")) {
    const note = hint("This table has more columns. Scroll sideways →");
    table.before(note);
    showWhile(table, note, () => table.scrollWidth > table.clientWidth + 1);
  }
});
