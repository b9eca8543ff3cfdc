import { byId, h } from "./dom.js";
import { setDefaults } from "./forms.js";

function edit(row) {
  const form = byId("edit").querySelector("form");
  setDefaults(form, { id: row.class, name: row.name, hotkey: row.hotkey, description: row.description, retired: "retired" in row });
  form.reset();
  byId("edit").showModal();
}

function merge(row) {
  const fields = byId("merge").querySelector("form").elements;
  const others = [...document.querySelectorAll("[data-class]")].map((other) => other.dataset).filter((other) => other !== row);
  fields.id.value = row.class;
  fields.into.replaceChildren(
    h("option", { value: "" }, "Choose a class…"),
    ...others.map((other) => h("option", { value: other.class }, other.name)),
  );
  byId("merge").querySelector("bdi").textContent = row.name;
  byId("merge").showModal();
}

byId("classes").addEventListener("click", ({ target }) => {
  if (target.matches("[data-edit]")) edit(target.closest("tr").dataset);
  if (target.matches("[data-merge]")) merge(target.closest("tr").dataset);
});
