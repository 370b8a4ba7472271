// The types that the modules' JSDoc comments share.

/** An object from the API. docs/console.md and zjms-admin(1) give the members. */
type Row = Record<string, any>;

/** A string becomes text, never markup. Nothing is shown for null, undefined and false. */
type Child = Node | string | null | undefined | false | Child[];

/** The arguments of a call, or the state in the address. Those that are null or undefined are left out. */
type Arguments = Record<string, string | number | boolean | null | undefined>;

interface Column {
  title: string;
  cell(row: Row): Child;
  /** The API's column to sort by. */
  sort?: string;
  numeric?: boolean;
  /** Left out on a narrow screen. */
  minor?: boolean;
  /** Takes the width that the others leave. */
  wide?: boolean;
}

/** What a dialog's fields hold, by name. An empty field is missing. */
type Values = Record<string, string | undefined>;

/** A queue or a stored subscription, as the parts that work on either need it. */
interface Backlog {
  table: "queues" | "subscriptions";
  name: string;
  /** Selects its row in the table. */
  row: Arguments;
  /** Selects its messages in /api/messages. */
  source: Arguments;
  /** The first word of its commands, and the arguments that name it in them. */
  noun: "queue" | "subscription";
  target: Arguments;
  isDeadLetters: boolean;
}

/** The answer of /api/rights. */
type Rights = Record<"system" | "send" | "receive" | "manage", boolean>;
