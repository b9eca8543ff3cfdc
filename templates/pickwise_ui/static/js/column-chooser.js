// Shows the top of a table of samples, and asks what its columns are for.
import { byId, h, notify, plural } from "./dom.js";
import { formOf, post } from "./upload.js";

export const TABLE_FILE = /^[^/]+\.(csv|tsv|xls[xmb]?|ods|jsonl?|ndjson)$/i;
const ROLES = ["id", "text", "label"];
const WORDS = { id: "Id", text: "Text", label: "Label", feature: "Feature", metadata: "Kept for export", none: "Left out" };
const NONE = { id: "None: number the rows", label: "None: there are no labels yet" };

function aboutIds(column, prefix) {
  if (column?.repeats) return "Some ids in this column are empty or repeated. Of rows with one id, only the first is added.";
  if (!column?.known || prefix) return "";
  return `The pool has ${plural(column.known, "id")} of these already, or more. If their rows are new samples, put something before each key.`;
}

/** Resolves to the options for the table's import, or to null if the person cancels. */
export async function chooseColumns(file, onProgress, wantedSheet) {
  const { columns, sheet, sheets, features_settled } = await post("imports/preview/", formOf({ file, sheet: wantedSheet }), onProgress);
  const dialog = byId("columns-dialog"), form = dialog.querySelector("form");
  const selects = ROLES.map((role) => [role, form.elements[role]]).filter(([, select]) => select);
  const choosesFeatures = !form.elements.text && !features_settled;

  for (const [role, select] of selects) {
    const options = columns.map(({ name }, place) => h("option", { value: place }, name.slice(0, 80)));
    select.replaceChildren(...(NONE[role] ? [h("option", { value: -1 }, NONE[role])] : []), ...options);
    select.value = columns.findIndex(({ use }) => use === role);
  }
  form.elements.sheet.replaceChildren(...sheets.map((name) => h("option", { value: name, selected: name === sheet }, name)));
  form.elements.sheet.parentElement.hidden = sheets.length < 2;
  const roleOf = (place) => selects.find(([, select]) => Number(select.value) === place)?.[0];
  const heads = columns.map(({ name, use }) => {
    const box = h("input", { type: "checkbox", checked: use === "feature", "aria-label": `Learn from ${name}` });
    return { box, tag: h("span", {}), name, unchosen: ROLES.includes(use) ? "metadata" : use };
  });
  const isFeature = ({ box }) => box.checked && !box.hidden;

  function render() {
    heads.forEach((head, place) => {
      const role = roleOf(place);
      head.box.hidden = Boolean(role) || !choosesFeatures || head.unchosen === "none";
      const use = role ?? (head.box.hidden ? head.unchosen : isFeature(head) ? "feature" : "metadata");
      Object.assign(head.tag, { textContent: WORDS[use], className: role ? "tag accent" : "tag" });
    });
    const places = selects.map(([, select]) => select.value).filter((place) => place >= 0);
    let problem = "";
    if (new Set(places).size < places.length) problem = "One column can't have two uses.";
    else if (choosesFeatures && !heads.some(isFeature)) problem = "Tick at least one column for the model to learn from.";
    const warning = problem || aboutIds(columns[form.elements.id.value], form.elements.prefix.value);
    Object.assign(byId("columns-problem"), { textContent: warning, hidden: !warning });
    const features = heads.filter(isFeature).map(({ name }) => name);
    const listed = features.length > 40 ? [...features.slice(0, 20), "…", ...features.slice(-20)] : features;
    byId("columns-features").textContent = `The model will learn from ${plural(features.length, "column")}: ${listed.join(", ")}. This can't be changed later, so untick any that gives the answer away.`;
    byId("columns-features").hidden = !features.length;
    byId("add-table").disabled = Boolean(problem);
  }

  byId("columns-title").replaceChildren("The columns of ", h("bdi", {}, file.name));
  byId("columns-table").replaceChildren(
    h("thead", {}, h("tr", {}, ...heads.map(({ name, box, tag }) => h("th", {}, h("div", { dir: "auto", title: name }, name), h("label", { class: "check" }, box, tag))))),
    h("tbody", {}, ...columns[0].cells.map((_, row) => h("tr", {}, ...columns.map(({ cells }) => h("td", {}, h("div", { dir: "auto" }, cells[row])))))),
  );
  form.onchange = ({ target }) => (target.name === "sheet" ? dialog.close("sheet") : render());
  render();
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  if (!dialog.returnValue) return null;
  if (dialog.returnValue === "sheet") {
    return chooseColumns(file, onProgress, form.elements.sheet.value).catch((error) => {
      notify(error.message, { problem: true });
      return chooseColumns(file, onProgress, sheet);
    });
  }
  const chosen = Object.fromEntries(selects.map(([role, select]) => [`${role}_column`, columns[select.value]?.name ?? ""]));
  return { ...chosen, sheet, prefix: form.elements.prefix.value, feature_columns: heads.filter(isFeature).map(({ name }) => name) };
}
