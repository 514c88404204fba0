const STROKES = {
  home: "M4 11l8-7 8 7M6 9.5V20h12V9.5",
  coupon: "M3 6h18v4a2 2 0 000 4v4H3v-4a2 2 0 000-4zM15 9v1m0 4v1",
  seat: "M7 12V6a2 2 0 012-2h6a2 2 0 012 2v6M4 11v5h16v-5M4 12h16M7 16v4m10-4v4",
  people: "M9 11a3 3 0 100-6 3 3 0 000 6zM3 20a6 6 0 0112 0M16 5a3 3 0 010 6m2 4a6 6 0 013 5",
  blocked: "M12 21a9 9 0 100-18 9 9 0 000 18zM6 6l12 12",
  clock: "M12 21a9 9 0 100-18 9 9 0 000 18zM12 7v5l3 2",
  send: "M21 3L3 10l7 4 4 7zM10 14L21 3",
  key: "M8 20a4 4 0 100-8 4 4 0 000 8zM11 13l9-9m-3 3l3 3",
  pulse: "M3 12h4l3-7 4 14 3-7h4",
  search: "M11 18a7 7 0 100-14 7 7 0 000 14zM16 16l5 5",
  alert: "M12 4l9 16H3zM12 10v4m0 3v.01",
  check: "M12 21a9 9 0 100-18 9 9 0 000 18zM8 12l3 3 5-6",
  menu: "M4 7h16M4 12h16M4 17h16",
  star: "M12 3l2.7 5.8 6.3.8-4.6 4.4 1.2 6.3-5.6-3.1-5.6 3.1 1.2-6.3L3 9.6l6.3-.8z",
  bag: "M5 8h14l1 12H4zM9 11V7a3 3 0 016 0v4",
};

export type IconName = keyof typeof STROKES;

export function Icon({ name, size = 18 }: { name: IconName; size?: number }) {
  return (
    <svg viewBox="0 0 24 24" width={size} height={size} aria-hidden="true">
      <path
        d={STROKES[name]}
        fill="none"
        stroke="currentColor"
        stroke-width="1.8"
        stroke-linecap="round"
        stroke-linejoin="round"
      />
    </svg>
  );
}
