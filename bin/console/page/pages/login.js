// Logging in, as a zjms user or with the token.
import { get, logIn, messageOf } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { textField, valuesOf } from "../parts/dialog.js";

/** @param {() => void} done @param {string} [notice] */
export function loginPage(done, notice) {
  const errorBox = h("p", { class: "error", role: "alert" }, notice);
  const forms = h("div", { class: "forms" });

  /** @param {Child} fields @param {string} action @param {string} style */
  function form(fields, action, style) {
    const submit = h("button", { class: style }, action);
    const element = h("form", { onsubmit }, fields, submit);
    /** @param {Event} event */
    async function onsubmit(event) {
      event.preventDefault();
      submit.disabled = true;
      const values = valuesOf(element);
      try {
        // The whole address that the console printed will do for a token.
        await logIn({ ...values, token: values.token?.replace(/^.*#token=/, "") });
        done();
      } catch (error) {
        patch(errorBox, messageOf(error));
      }
      submit.disabled = false;
    }
    return element;
  }

  /** @param {Row} options */
  function offer({ users }) {
    const user = [
      textField("User", "user", { required: true, autocomplete: "username" }),
      textField("Password", "password", { required: true, type: "password", autocomplete: "current-password" }),
    ];
    const token = textField(
      "Token",
      "token",
      { required: true, type: "password" },
      "zjms-admin console prints it when it starts.",
    );
    if (users) forms.append(form(user, "Log in", "primary"), h("hr"));
    forms.append(form(token, "Use the token", users ? "" : "primary"));
    forms.querySelector("input")?.focus();
  }

  get("login").then(offer, () => offer({ users: true }));
  const brand = h("div", { class: "brand" }, h("img", { src: "icon.svg", alt: "" }), h("h1", {}, "zjms console"));
  return h("main", { class: "login" }, h("div", { class: "card" }, brand, errorBox, forms));
}
