/** What may stand inside an element. A string is always text; what is null or false is left out. */
type Child = Node | string | number | null | undefined | false | Child[];

/** A query's parameters. An empty one is left out. */
type Query = Record<string, string | number | boolean | null | undefined>;

/** The address of a page: `#/section/name?query`. */
interface Place {
  section: string;
  name: string;
  query: Record<string, string>;
}

interface View {
  title: string;
  body: Child;
}

interface Column<Row> {
  label: Child;
  cell: (row: Row) => Child;
  /** `number` aligns right; `minor` is left out on a narrow screen. */
  class?: string;
}

interface Point {
  x: number;
  /** Only where to draw it. What a person reads is `text`. */
  y: number | null;
  text: string;
}

interface Series {
  label: string;
  tone: string;
  points: Point[];
}
