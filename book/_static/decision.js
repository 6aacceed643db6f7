// The live explorer of a decision. It holds each test row's score, and counts them again at every move.
// Until the first move, it shows the counts that the rest of the report has.
(() => {
  const BINS = 48, WIDTH = 600, HEIGHT = 170;
  const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const percent = (share) => (Number.isFinite(share) ? `${Number((100 * share).toFixed(1))}%` : "–");
  const logOdds = (p) => Math.log(p / (1 - p));
  const within = (value, low, high) => Math.min(Math.max(value, low), high);

  /** A question's rows: their scores, and 1 for a case or 0 for another row. */
  function open(question) {
    const scores = new Float32Array(bytes(question.scores).buffer), truth = bytes(question.truth);
    const order = [...scores.keys()].sort((a, b) => scores[b] - scores[a]);
    const odds = (score) => logOdds(within(score, 1e-6, 1 - 1e-6));
    const low = odds(scores[order.at(-1)]) - 0.01, high = odds(scores[order[0]]) + 0.01;
    const place = (score) => within((odds(score) - low) / (high - low), 0, 1);
    const scoreAt = (where) => 1 / (1 + Math.exp(-low - where * (high - low)));
    const columns = question.columns.map((column) => ({ ...column, codes: bytes(column.codes) }));
    const totals = [0, 0], corners = [[0, 0]];
    order.forEach((row, at) => {
      totals[truth[row]]++;
      if (scores[order[at + 1]] !== scores[row]) corners.push([...totals]);
    });
    const outline = corners.filter((_, at) => at % Math.ceil(corners.length / 1500) === 0).concat([totals]);
    return { ...question, scores, truth, order, place, scoreAt, columns, totals, outline };
  }

  /** For each of `count` subgroups: [cleared, false alarms, missed, found]. */
  function tally(question, threshold, count = 1, codes = null) {
    const counts = Array.from({ length: count }, () => [0, 0, 0, 0]), cut = Math.fround(threshold);
    for (const row of question.order) counts[codes?.[row] ?? 0][2 * question.truth[row] + (question.scores[row] >= cut)]++;
    return counts;
  }

  /** Its outline, and the rows in its tallest bar. Each side has its own scale, or a rare class would vanish. */
  function histogram(question, side) {
    const heights = new Array(BINS).fill(0), middle = HEIGHT / 2;
    for (const row of question.order) {
      if (question.truth[row] === side) heights[Math.min(Math.floor(BINS * question.place(question.scores[row])), BINS - 1)]++;
    }
    const tallest = Math.max(...heights, 1), scale = ((side ? -0.9 : 0.9) * middle) / tallest;
    const steps = heights.map((height, bin) => `V${middle + scale * height}H${((bin + 1) * WIDTH) / BINS}`);
    return [`M0 ${middle}${steps.join("")}V${middle}Z`, tallest];
  }

  function start(root) {
    const questions = JSON.parse(root.dataset.questions), part = (name) => root.querySelector(`[data-part=${name}]`);
    let question, isMoved, threshold;

    function choose() {
      question = open(questions[part("question").value]);
      isMoved = false;
      for (const [side, name] of ["others", "cases"].entries()) {
        const [outline, tallest] = histogram(question, side);
        part(name).setAttribute("d", outline);
        part(`${name}Tallest`).textContent = tallest.toLocaleString("en");
      }
      for (const name of root.querySelectorAll("[data-name]")) name.textContent = question.name;
      const ticks = [1e-5, 1e-3, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999].filter((score) => question.place(score) % 1);
      part("ticks").replaceChildren(...ticks.map((score) => {
        const tick = Object.assign(document.createElement("span"), { textContent: score });
        tick.style.left = `${100 * question.place(score)}%`;
        return tick;
      }));
      part("prevalence").placeholder = Number(((100 * question.totals[1]) / question.order.length).toPrecision(3));
      part("threshold").value = threshold = question.threshold;
      update();
    }

    function update() {
      const fields = ["threshold", "prevalence", "cost"].map(part);
      for (const field of fields) field.setAttribute("aria-invalid", !field.checkValidity());
      part("refusal").textContent = fields.filter((field) => !field.checkValidity()).map((field) => field.title).join(" ");
      const typed = (name) => (part(name).checkValidity() ? part(name).valueAsNumber : NaN);
      const [[cleared, falseAlarms, missed, found]] = isMoved ? tally(question, threshold) : [question.opening];
      const negatives = cleared + falseAlarms, positives = missed + found;
      const prevalence = typed("prevalence") / 100 || positives / (positives + negatives);
      const sensitivity = found / positives, falseRate = falseAlarms / negatives;
      const precision = (hit, alarm) => (prevalence * hit) / (prevalence * hit + (1 - prevalence) * alarm);
      // What a case is worth is the user's to say, as their own threshold on a risk does. Dragging doesn't change it.
      const worth = typed("cost") || (question.isRisk ? (1 - question.threshold) / question.threshold : NaN);
      const benefit = (hit, alarm) => (worth > 0 ? (1000 * (prevalence * hit - ((1 - prevalence) * alarm) / worth)).toFixed(1) : "–");
      const shown = {
        found, missed, cleared, falseAlarms,
        sensitivity: percent(sensitivity), specificity: percent(1 - falseRate),
        precision: percent(precision(sensitivity, falseRate)),
        benefit: benefit(sensitivity, falseRate), everyone: benefit(1, 1),
      };
      for (const [name, value] of Object.entries(shown)) part(name).textContent = value.toLocaleString("en");
      part("worth").hidden = !(worth > 0);
      part("cost").placeholder = worth > 0 ? Number(worth.toPrecision(3)) : "such as 9";
      part("line").setAttribute("transform", `translate(${WIDTH * question.place(threshold)})`);
      if (document.activeElement !== part("slider")) part("slider").value = question.place(threshold);
      part("slider").setAttribute("aria-valuetext", threshold);

      const curves = { roc: (hit, alarm) => [alarm, hit], pr: (hit, alarm) => [hit, precision(hit, alarm)] };
      for (const [name, point] of Object.entries(curves)) {
        const at = (hit, alarm) => point(hit, alarm).map((value, axis) => 100 * (axis ? 1 - value : value));
        const points = question.outline.map(([alarms, hits]) => at(hits / question.totals[1], alarms / question.totals[0]));
        part(name).setAttribute("points", points.filter(([, y]) => Number.isFinite(y)).join(" "));
        part(`${name}Dot`).setAttribute("transform", `translate(${at(sensitivity, falseRate).map((value) => value || 0)})`);
      }
      part("subgroups").replaceChildren(...question.columns.flatMap((column) =>
        (isMoved ? tally(question, threshold, column.values.length, column.codes) : column.opening).map(([cleared, alarms, missed, found], code) => {
          const row = document.createElement("tr");
          const cells = [`${column.name}: ${column.values[code]}`, percent(found / (found + missed)), percent(alarms / (alarms + cleared))];
          for (const text of cells) row.insertCell().textContent = text;
          return row;
        })));
      part("subgroups").closest("table").hidden = !question.columns.length;
    }

    function moveTo(where) {
      const score = question.scoreAt(where);
      part("threshold").value = Number(score.toPrecision(3 - Math.min(0, Math.ceil(Math.log10(1 - score)))));
      move();
    }

    /** A threshold that is no score is refused, and the last one stands. */
    function move() {
      if (part("threshold").checkValidity()) [threshold, isMoved] = [part("threshold").valueAsNumber, true];
      update();
    }

    /** The field's own arrows would step by 1, which is the whole scale. */
    function nudge(event) {
      const step = { ArrowUp: 0.01, ArrowDown: -0.01 }[event.key];
      if (!step) return;
      event.preventDefault();
      moveTo(within(question.place(threshold) + step, 0, 1));
    }

    const drag = (event) => {
      const box = part("scores").getBoundingClientRect();
      if (event.buttons) moveTo(within((event.clientX - box.left) / box.width, 0, 1));
    };
    part("scores").addEventListener("pointerdown", (event) => (part("scores").setPointerCapture(event.pointerId), drag(event)));
    part("scores").addEventListener("pointermove", drag);
    part("slider").addEventListener("input", () => moveTo(part("slider").valueAsNumber));
    part("question").addEventListener("change", choose);
    part("threshold").addEventListener("input", move);
    part("threshold").addEventListener("keydown", nudge);
    for (const name of ["prevalence", "cost"]) part(name).addEventListener("input", update);
    // The theme turns the page on an arrow key, and JupyterLab moves between cells.
    root.addEventListener("keydown", (event) => event.stopPropagation());
    root.hidden = false;
    choose();
  }

  for (const root of document.querySelectorAll(".capsnb-decision[hidden]")) start(root);
})();
