// Each explorer lists its frames, drawn ahead, with the last control changing fastest. Only the chosen one is loaded.
addEventListener("DOMContentLoaded", () => {
  for (const explorer of document.querySelectorAll(".capsnb-explorer")) {
    const frames = JSON.parse(explorer.dataset.frames);
    const form = explorer.querySelector("form");
    const image = explorer.querySelector("img");
    const update = () => {
      let frame = 0;
      for (const control of form.querySelectorAll("select, input")) {
        const labels = control.options ?? JSON.parse(control.dataset.labels);
        frame = frame * labels.length + Number(control.value);
        if (control.type === "range") {
          control.nextElementSibling.value = labels[control.value];
          control.setAttribute("aria-valuetext", labels[control.value]);
        }
      }
      [image.src, image.alt] = frames[frame];
    };
    form.addEventListener("input", update);
    form.addEventListener("submit", (event) => event.preventDefault());
    // The theme turns the page on an arrow key, which here must only move the control.
    form.addEventListener("keydown", (event) => event.key.startsWith("Arrow") && event.stopPropagation());
    form.hidden = false;
    update();
  }
});
