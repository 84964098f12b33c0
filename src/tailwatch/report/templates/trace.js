// Draws one row's history as small charts that share a time axis.
const DAY = 86400000;
const PLOT = { width: 340, height: 150, left: 44, right: 12, top: 8, bottom: 20 };
const KEY_STEPS = { ArrowLeft: -1, ArrowRight: 1, ArrowDown: -1, ArrowUp: 1, PageDown: -10, PageUp: 10, Home: -Infinity, End: Infinity };

function mark(name, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  node.append(...children);
  return node;
}

function written(value, unit) {
  if (unit === "percent") return `${Number((100 * value).toPrecision(2))}%`;
  if (unit === "number") return value.toLocaleString("en", { maximumSignificantDigits: 15 });
  const date = new Date(value * DAY);
  const month = `${MONTHS[date.getUTCMonth()].slice(0, 3)} ${date.getUTCFullYear()}`;
  return unit === "day" ? `${date.getUTCDate()} ${month}` : month;
}

// Round values that enclose the data, each with its label. Quantities are drawn from zero.
function ticks(values, unit) {
  const dated = unit === "day" || unit === "month";
  const sizes = dated ? values.map((day) => new Date(day * DAY).getUTCFullYear()) : [0, ...values];
  const low = Math.min(...sizes);
  const high = Math.max(...sizes) + (dated ? 1 : 0);
  const rough = Math.max((high - low || 1) / 3, sizes.every(Number.isInteger) ? 1 : 0);
  const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(rough))).find((n) => n >= rough);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.max(Math.ceil(high / step) - first, 1) + 1 }, (_, at) => {
    const value = (first + at) * step;
    if (dated) return [Date.UTC(value, 0) / DAY, String(value)];
    const short = value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
    return [value, unit === "percent" ? written(value, unit) : short.replace("K", "k").replace("M", "m").replace("B", "bn").replace("T", "tn")];
  });
}

function path(days, values, x, y, steps) {
  const points = days.map((day, at) => [x(day), values[at]]).filter(([, value]) => value !== null);
  return points.map(([across, value], at) => (!at ? `M${across},${y(value)}h0` : steps ? `H${across}V${y(value)}` : `L${across},${y(value)}`)).join("");
}

function panelChart(panel, days, series, timeUnit, shade) {
  const drawn = series.map((values, at) => ({ values, at })).filter(({ values }) => values.some((value) => value !== null));
  if (!drawn.length) return "";
  const { width, height, left, right, top, bottom } = PLOT;
  const gap = days.length > 1 ? Math.min(...days.slice(1).map((day, at) => day - days[at] || 1)) : 1;
  const [start, end] = [days[0] - gap / 2, days.at(-1) + gap / 2];
  const levels = ticks(drawn.flatMap(({ values }) => values).filter((value) => value !== null), panel.unit);
  const [floor, ceiling] = [levels[0][0], levels.at(-1)[0]];
  const x = (day) => left + ((Math.min(Math.max(day, start), end) - start) / (end - start)) * (width - left - right);
  const y = (value) => height - bottom - ((value - floor) / (ceiling - floor)) * (height - top - bottom);
  const shaded = (day) => shade.length && day >= shade[0] && day <= shade[1];

  const picture = mark("svg", { viewBox: `0 0 ${width} ${height}`, role: "slider", tabindex: 0, "aria-valuemin": 0, "aria-valuemax": days.length - 1, "aria-label": `${panel.label}, ${written(days[0], timeUnit)} to ${written(days.at(-1), timeUnit)}` });
  if (shade.length) {
    const from = x(shade[0] - gap / 2);
    picture.append(mark("rect", { class: "shade", x: from, y: top, width: Math.max(x(shade[1] + gap / 2) - from, 2), height: height - top - bottom }));
  }
  for (const [value, label] of levels) {
    picture.append(mark("path", { class: "rule", d: `M${left},${y(value)}H${width - right}` }), mark("text", { x: left - 5, y: y(value) + 4, "text-anchor": "end" }, label));
  }
  picture.append(mark("text", { x: left, y: height - 4 }, written(days[0], timeUnit)));
  if (days.length > 1) picture.append(mark("text", { x: width - right, y: height - 4, "text-anchor": "end" }, written(days.at(-1), timeUnit)));
  const colour = (at) => (panel.style === "bars" ? (at ? `series${at - 1}` : "bar") : `series${at}`);
  for (const { values, at } of drawn) {
    if (colour(at) === "bar") {
      const thickness = Math.min(Math.max(0.8 * (x(start + gap) - left), 0.6), 24);
      days.forEach((day, point) => values[point] === null || picture.append(mark("rect", {
        class: shaded(day) ? "bar alert" : "bar", x: x(day) - thickness / 2, width: thickness,
        y: Math.min(y(0), y(values[point])), height: Math.abs(y(0) - y(values[point])),
      })));
    } else {
      const last = values.findLastIndex((value) => value !== null);
      picture.append(mark("path", { class: `line ${colour(at)}`, "stroke-width": days.length > 100 ? 0.7 : 1.7, d: path(days, values, x, y, panel.style === "steps") }), mark("circle", { class: colour(at), cx: x(days[last]), cy: y(values[last]), r: 2.5 }));
    }
  }

  // The legend gives the values at one time: the row's own at first, then where the pointer or the
  // arrow keys go.
  const legend = element("p", { className: "legend" });
  const pointer = mark("path", { class: "pointer" });
  const read = (point) => {
    pointer.setAttribute("d", `M${x(days[point])},${top}V${height - bottom}`);
    legend.replaceChildren(`${written(days[point], timeUnit)}: `, ...drawn.map(({ values, at }) => (
      element("span", {}, element("i", { className: colour(at) }), `${panel.series[at]} ${values[point] === null ? "–" : written(values[point], panel.unit)} `))));
    Object.assign(picture, { ariaValueNow: point, ariaValueText: legend.textContent });
  };
  const nearest = (across) => {
    const distances = days.map((day) => Math.abs(x(day) - across));
    return distances.lastIndexOf(Math.min(...distances));
  };
  read(nearest(x(shade[1] ?? end)));
  picture.append(pointer);
  picture.onpointermove = picture.onpointerdown = ({ clientX }) => {
    const box = picture.getBoundingClientRect();
    read(nearest(((clientX - box.left) / box.width) * width));
  };
  picture.onkeydown = (event) => {
    if (!(event.key in KEY_STEPS)) return;
    event.preventDefault();
    read(Math.min(Math.max(Number(picture.ariaValueNow) + KEY_STEPS[event.key], 0), days.length - 1));
  };
  return element("div", {}, element("p", { className: "name" }, panel.label), legend, picture);
}

function historyCharts({ panels, unit }, { columns, start, end }, shade) {
  const values = (name) => Array.from({ length: end - start }, (_, at) => columns[name].at(start + at));
  const series = panels.flatMap((panel) => panel.series).map((_, at) => values(at));
  let day = 0;
  const days = values("step").map((step) => (day += step));
  const charts = panels.map((panel) => panelChart(panel, days, series.splice(0, panel.series.length), unit, shade.every(Number.isFinite) ? shade : []));
  return charts.some(Boolean) ? element("div", { className: "trace" }, ...charts) : element("p", { className: "note" }, "This row has no history to draw.");
}
