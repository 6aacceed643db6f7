// The house and the boat. Each part votes for where each whole lies, and dynamic routing weighs the votes.
for (const root of document.querySelectorAll(".capsnb-house[hidden]")) {
  const part = (name) => root.querySelector(`[data-part=${name}]`);
  const PARTS = ["triangle", "rectangle"], WHOLES = ["house", "boat"], TINTS = ["#0072b2", "#d55e00"];
  // A pose is x, y and a turn in degrees. These are each part's, within each whole.
  const WITHIN = { house: [[0, -14, 0], [0, 14, 0]], boat: [[4, -22, 90], [0, 26, 0]] };
  const SCENES = { ...WITHIN, jumble: [[-55, 40, 160], [50, -40, -40]] };
  const REACH = 45, SIZE = 1.1; // how far apart two votes still agree, and their length
  let poses = structuredClone(SCENES.house);

  const radians = (degrees) => (degrees * Math.PI) / 180;
  const sum = (values) => values.reduce((total, value) => total + value, 0);
  const dot = (a, b) => sum(a.map((value, k) => value * b[k]));
  const squash = (s) => s.map((value) => (value * Math.hypot(...s)) / (1 + dot(s, s)));

  function wholeFrom([x, y, turn], [dx, dy, ownTurn]) {
    const angle = radians(turn - ownTurn);
    return [x - dx * Math.cos(angle) + dy * Math.sin(angle), y - dx * Math.sin(angle) - dy * Math.cos(angle), turn - ownTurn];
  }

  // Every vote has one length, and two point the same way just when they give the same pose.
  function asVector([x, y, turn]) {
    const angles = [x / REACH, y / REACH, radians(turn), radians(turn)];
    return angles.flatMap((angle) => [Math.cos(angle), Math.sin(angle)]).map((value) => (SIZE * value) / 2);
  }

  function route(votes, iterations) {
    let logits = votes.map((own) => own.map(() => 0)), couplings, parents;
    for (let step = 0; step < iterations; step++) {
      couplings = logits.map((own) => own.map((logit) => Math.exp(logit) / sum(own.map(Math.exp))));
      parents = WHOLES.map((_, j) => squash(votes[0][j].map((_, k) => sum(votes.map((own, i) => couplings[i][j] * own[j][k])))));
      logits = logits.map((own, i) => own.map((logit, j) => logit + dot(parents[j], votes[i][j])));
    }
    return { couplings, lengths: parents.map((parent) => Math.hypot(...parent)) };
  }

  const placed = ([x, y, turn]) => `translate(${x} ${y}) rotate(${turn})`;
  const outline = (whole) =>
    `<path d="M-30 14H30L0 -18Z" transform="${placed(WITHIN[whole][0])}"/><path d="M-28 -14H28V14H-28Z" transform="${placed(WITHIN[whole][1])}"/>`;

  function draw() {
    const iterations = Number(part("iterations").value);
    const guesses = poses.map((pose, i) => WHOLES.map((whole) => wholeFrom(pose, WITHIN[whole][i])));
    const votes = guesses.map((own) => own.map(asVector));
    const { couplings, lengths } = route(votes, iterations);
    const each = (drawn) => PARTS.flatMap((_, i) => WHOLES.map((_, j) => drawn(i, j))).join("");
    PARTS.forEach((name, i) => part(name).setAttribute("transform", placed(poses[i])));
    part("ghosts").innerHTML = each((i, j) =>
      `<g transform="${placed(guesses[i][j])} scale(${1.2 + 0.12 * i})" stroke="${TINTS[i]}" opacity="${0.2 + 0.8 * couplings[i][j]}">${outline(WHOLES[j])}</g>`);
    part("network").innerHTML =
      each((i, j) => `<path d="M${60 + 120 * i} 160L${60 + 120 * j} 92" stroke="${TINTS[i]}" stroke-width="${14 * couplings[i][j]}" opacity=".6"/>`) +
      each((i, j) => `<text x="${i == j ? 38 + 164 * i : 98 + 44 * i}" y="${i == j ? 132 : 164}">${couplings[i][j].toFixed(2)}</text>`) +
      PARTS.map((name, i) => `<text x="${60 + 120 * i}" y="182" fill="${TINTS[i]}" font-weight="bold">${name}</text>`).join("") +
      WHOLES.map((whole, j) => `<g transform="translate(${60 + 120 * j} 32) scale(.55)" opacity="${0.1 + lengths[j]}">${outline(whole)}</g>` +
        `<text x="${60 + 120 * j}" y="78">${whole}: length ${lengths[j].toFixed(2)}</text>`).join("");
    const best = lengths.indexOf(Math.max(...lengths));
    const agree = dot(votes[0][best], votes[1][best]) > 0.9 * SIZE ** 2;
    part("answer").textContent = agree ? `The votes agree: it is a ${WHOLES[best]}.` : "The votes agree on neither.";
    root.querySelector("output").value = iterations;
    root.dataset.state = JSON.stringify({ votes, iterations, couplings, lengths });
  }

  function move(i, x, y, turn) {
    poses[i] = [Math.max(-80, Math.min(80, x)), Math.max(-70, Math.min(70, y)), turn];
    draw();
  }

  PARTS.forEach((name, i) => {
    const at = (event) => new DOMPoint(event.clientX, event.clientY).matrixTransform(part("scene").getScreenCTM().inverse());
    part(name).addEventListener("pointerdown", (down) => {
      const [x, y, turn] = poses[i], start = at(down), held = down.target;
      const bearing = (point) => (Math.atan2(point.y - y, point.x - x) * 180) / Math.PI;
      held.setPointerCapture(down.pointerId);
      held.onpointermove = (event) => {
        const now = at(event);
        if (held.tagName == "circle") move(i, x, y, turn + bearing(now) - bearing(start));
        else move(i, x + now.x - start.x, y + now.y - start.y, turn);
      };
      held.onlostpointercapture = () => (held.onpointermove = null);
    });
    part(name).addEventListener("keydown", (event) => {
      const [across, down] = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key] ?? [];
      if (across === undefined) return;
      event.preventDefault();
      event.stopPropagation(); // or the page would turn
      const [x, y, turn] = poses[i];
      if (event.shiftKey) move(i, x, y, turn + 15 * (across + down));
      else move(i, x + 4 * across, y + 4 * down, turn);
    });
  });
  for (const button of root.querySelectorAll("[data-scene]")) {
    button.addEventListener("click", () => ((poses = structuredClone(SCENES[button.dataset.scene])), draw()));
  }
  part("iterations").addEventListener("input", draw);
  root.addEventListener("touchmove", (event) => event.target.closest("[tabindex]") && event.preventDefault(), { passive: false });
  draw();
  root.hidden = false;
}
