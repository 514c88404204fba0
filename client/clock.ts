// The server's time, however wrong the device's is.

const SAMPLES = 10;
const GATE_TIME_GOOD_FOR_MS = 30_000;

export class Clock {
  /** The server's clock less `performance.now()`. Every sample is a little old, so the largest is the best. */
  #offsets: number[] = [];
  #heardGateAt = Number.NEGATIVE_INFINITY;

  now(): number {
    return this.#offsets.length === 0 ? Date.now() : performance.now() + Math.max(...this.#offsets);
  }

  hearGate(serverTime: string): void {
    if (!this.#knowsGateTime()) this.#offsets = [];
    this.#heardGateAt = Date.now();
    this.#hear(serverTime);
  }

  hearDate(header: string): void {
    if (!this.#knowsGateTime()) this.#hear(header);
  }

  /** Then the coarser `Date` of other answers is not used. It lapses, as `performance.now()` can stop while a device sleeps. */
  #knowsGateTime(): boolean {
    return Math.abs(Date.now() - this.#heardGateAt) < GATE_TIME_GOOD_FOR_MS;
  }

  /** Old samples are dropped, so that a server whose clock was ahead is not followed for good. */
  #hear(serverTime: string): void {
    const offset = Date.parse(serverTime) - performance.now();
    if (!Number.isNaN(offset)) this.#offsets = [offset, ...this.#offsets].slice(0, SAMPLES);
  }
}
