// A form made from a JSON Schema. It writes JSON text itself, so that numbers reach
// the server as they were typed; the server is the judge of what is valid.
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { useAction } from "./api";
import { stringify } from "./format";
import { Alert, Icon } from "./parts";
import type { Schema } from "./types";

/** What has been entered for one value. */
interface Draft {
  text?: string;
  /** By field name, or by index for a list. */
  inner?: Map<string, Draft>;
  variant?: number;
  /** Whether an optional list or record is given. */
  given?: boolean;
}

type Defs = Schema["$defs"];

function resolve(s: Schema, defs: Defs): Schema {
  const variants = s.anyOf?.filter((v) => v.type !== "null");
  if (variants?.length === 1) return resolve({ ...s, anyOf: undefined, ...variants[0] }, defs);
  if (s.$ref) return { ...defs?.[s.$ref.replace("#/$defs/", "")], description: s.description };
  return variants ? { ...s, anyOf: variants } : s;
}

const isFile = (s: Schema) => s.title === "file";
const isGroup = (s: Schema) => !!(s.anyOf || s.properties || s.items) && !isFile(s);
const nullable = (s: Schema) => !!s.anyOf?.some((v) => v.type === "null");

/** Gives a draft as JSON, or undefined for an optional value that was left out. */
function encode(schema: Schema, defs: Defs, d: Draft = {}, required: boolean): string | undefined {
  const s = resolve(schema, defs);
  const text = d.text ?? "";
  required &&= !nullable(schema);
  if (!required && (isGroup(s) ? !d.given : text === "")) return undefined;
  if (s.anyOf) return encode(s.anyOf[d.variant ?? 0], defs, d, true);
  if (isFile(s)) return text || "null";
  if (s.items) return `[${[...(d.inner?.values() ?? [])].map((item) => encode(s.items!, defs, item, true) ?? "null")}]`;
  if (s.properties) {
    const fields = Object.entries(s.properties).map(([name, field]) => [name, encode(field, defs, d.inner?.get(name), name === "_type" || !!s.required?.includes(name))]);
    return `{${fields.filter(([, json]) => json !== undefined).map(([name, json]) => `${JSON.stringify(name)}:${json}`)}}`;
  }
  if (s.enum?.length === 1) return JSON.stringify(s.enum[0]);
  if (s.type === "string") return JSON.stringify(text);
  if (text.trim() === "") return "null";
  try {
    JSON.parse(text);
    return text;
  } catch {
    return JSON.stringify(text);
  }
}

function readFile(file: File | undefined, done: (json: string) => void) {
  if (!file) return done("");
  const reader = new FileReader();
  reader.onload = () => done(JSON.stringify({ name: file.name, media_type: file.type || undefined, data: String(reader.result).replace(/^.*,/, "") }));
  reader.readAsDataURL(file);
}

interface FieldProps {
  name: string;
  schema: Schema;
  defs: Defs;
  draft?: Draft;
  set: (draft: Draft) => void;
  required: boolean;
  bare?: boolean;
}

function Input({ name, schema: s, draft, set, required }: FieldProps) {
  const shared = { name, value: draft?.text ?? "", onInput: (e: Event) => set({ text: (e.currentTarget as HTMLInputElement).value }) };
  const placeholder = s.default === undefined || s.default === "" ? undefined : typeof s.default === "string" ? s.default : stringify(s.default);
  const choices = s.type === "boolean" ? ["true", "false"] : s.enum;
  if (isFile(s)) return <input type="file" name={name} required={required} onChange={(e) => readFile(e.currentTarget.files?.[0], (text) => set({ text }))} />;
  if (choices) {
    return (
      <select {...shared} required={required && choices.length > 1}>
        <option value="">{placeholder ? `${placeholder} (default)` : "Choose…"}</option>
        {choices.map((choice) => <option value={choice}>{choice}</option>)}
      </select>
    );
  }
  if (s.type === "integer" || s.type === "number") return <input {...shared} inputMode="decimal" autocomplete="off" required={required} placeholder={placeholder} />;
  return <textarea {...shared} rows={1} class={s.type === "string" ? "" : "mono"} placeholder={placeholder ?? (s.type === "string" ? "" : s.type ? "JSON" : "JSON, or plain text")} />;
}

function Members(props: FieldProps) {
  const { schema: s, defs, draft: d = {}, set } = props;
  const inner = d.inner ?? new Map<string, Draft>();
  const put = (key: string) => (item: Draft) => set({ ...d, inner: new Map(inner).set(key, item) });
  if (s.anyOf) {
    return (
      <>
        <select aria-label="Variant" value={d.variant ?? 0} onInput={(e) => set({ given: true, variant: +e.currentTarget.value })}>
          {s.anyOf.map((v, i) => <option value={i}>{resolve(v, defs).title ?? v.type ?? "any"}</option>)}
        </select>
        <Field {...props} schema={s.anyOf[d.variant ?? 0]} set={(next) => set({ ...d, ...next })} required bare />
      </>
    );
  }
  if (s.items) {
    return (
      <>
        {[...inner].map(([key, item], i) => (
          <div class="item" key={key}>
            <Field name={`item ${i + 1}`} schema={s.items!} defs={defs} draft={item} set={put(key)} required />
            <button type="button" class="plain" aria-label="Remove" onClick={() => set({ ...d, inner: new Map([...inner].filter(([k]) => k !== key)) })}><Icon name="close" /></button>
          </div>
        ))}
        <button type="button" class="small" onClick={() => put(String(Math.max(0, ...[...inner.keys()].map(Number)) + 1))({})}>Add an item</button>
      </>
    );
  }
  const fields = Object.entries(s.properties!).filter(([name]) => name !== "_type");
  return <>{fields.map(([name, field]) => <Field key={name} name={name} schema={field} defs={defs} draft={inner.get(name)} set={put(name)} required={!!s.required?.includes(name)} />)}</>;
}

function Field(props: FieldProps) {
  const s = resolve(props.schema, props.defs);
  const required = props.required && !nullable(props.schema);
  const hints = [s.type === "integer" && "whole number", s.minimum !== undefined && `at least ${s.minimum}`, s.maximum !== undefined && `at most ${s.maximum}`, !required && "optional"];
  const title = <span class="label">{props.name} <small>{hints.filter(Boolean).join(", ")}</small></span>;
  const doc = s.description && <small>{s.description}</small>;
  if (!isGroup(s)) return <label class="field">{title}<Input {...props} schema={s} required={required} />{doc}</label>;
  if (props.bare && required) return <Members {...props} schema={s} />;
  const given = required || props.draft?.given;
  return (
    <fieldset>
      <legend>
        <label>{!required && <input type="checkbox" checked={given} onInput={() => props.set({ ...props.draft, given: !given })} />}{title}</label>
      </legend>
      {doc}
      {given && <Members {...props} schema={s} />}
    </fieldset>
  );
}

interface Props {
  schema: Schema;
  name: string;
  /** Is given the JSON, and the value of the button that was pressed. */
  submit: (json: string, button: string) => Promise<unknown>;
  children: ComponentChildren;
}

export function Form({ schema, name, submit, children }: Props) {
  const [draft, setDraft] = useState<Draft>({});
  const action = useAction();
  const send = (e: SubmitEvent) => {
    e.preventDefault();
    action.run(() => submit(encode(schema, schema.$defs, draft, true) ?? "null", (e.submitter as HTMLButtonElement | null)?.value ?? ""));
  };
  return (
    <form class="form" onSubmit={send}>
      <Field name={name} schema={schema} defs={schema.$defs} draft={draft} set={setDraft} required bare />
      <Alert>{action.error}</Alert>
      <fieldset class="actions" disabled={action.busy}>{children}</fieldset>
    </form>
  );
}
