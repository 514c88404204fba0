// Amounts are whole numbers of a currency's minor unit, and people read and type the major one.

/** By ISO 4217, from which browsers differ for the rupiah, the forint and others. All others have two. */
const DECIMALS: [number, string][] = [
  [0, "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF"],
  [3, "BHD IQD JOD KWD LYD OMR TND"],
  [4, "CLF UYW"],
];

function decimalsOf(currency: string): number {
  return DECIMALS.find(([, codes]) => codes.split(" ").includes(currency))?.[0] ?? 2;
}

/** 1450 USD is `14.50`. */
export function toMajorUnits(amount: number, currency: string): string {
  const decimals = decimalsOf(currency);
  const digits = String(Math.abs(amount)).padStart(decimals + 1, "0");
  const [whole, fraction] = [digits.slice(0, digits.length - decimals), digits.slice(digits.length - decimals)];
  return `${amount < 0 ? "-" : ""}${whole}${fraction && `.${fraction}`}`;
}

/** 1450 USD is `$14.50`, and 300 is `$3`. */
export function formatMoney(amount: number, currency: string, locale?: string): string {
  const digits = amount % 10 ** decimalsOf(currency) === 0 ? 0 : decimalsOf(currency);
  const options = {
    style: "currency",
    currency,
    minimumFractionDigits: digits,
    maximumFractionDigits: digits,
  } as const;
  return new Intl.NumberFormat(locale, options).format(toMajorUnits(amount, currency) as `${number}`);
}

function withoutSign(typed: string, currency: string): string {
  const format = new Intl.NumberFormat("en-US", { style: "currency", currency, currencyDisplay: "narrowSymbol" });
  const sign = format.formatToParts(1).find(({ type }) => type === "currency")?.value ?? "";
  return typed
    .replace(currency, "")
    .trim()
    .replace(new RegExp(`^${sign.replaceAll("$", "\\$")}`), "")
    .trim();
}

/** `$1,200.5` USD is 120050. It is `undefined` for what could be read in two ways, such as `3,50` or `1.000`. */
export function parseMoney(typed: string, currency: string): number | undefined {
  const decimals = decimalsOf(currency);
  const [, whole, fraction = ""] =
    withoutSign(typed, currency).match(/^(\d+|[1-9]\d{0,2}(?:,\d{3})+)(?:\.(\d+))?$/) ?? [];
  // Where a currency has three decimals, a lone comma could be a decimal point.
  if (!whole || fraction.length > decimals || (decimals >= 3 && !fraction && whole.split(",").length === 2)) return;
  const amount = Number(whole.replaceAll(",", "") + fraction.padEnd(decimals, "0"));
  return Number.isSafeInteger(amount) ? amount : undefined;
}
