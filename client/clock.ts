// The server's time, however wrong the device's is.

const SAMPLES = 10;

export class Clock {
  /** The server's clock less `performance.now()`. Every sample is a little old, so the largest is the best. */
  #offsets: number[] = [];
  /** Once a status has told the gate's time, the coarser `Date` of other answers is not used. */
  #knowsGateTime = false;

  now(): number {
    return this.#offsets.length === 0 ? Date.now() : performance.now() + Math.max(...this.#offsets);
  }

  hearGate(serverTime: string): void {
    if (!this.#knowsGateTime) this.#offsets = [];
    this.#knowsGateTime = true;
    this.#hear(serverTime);
  }

  hearDate(header: string): void {
    if (!this.#knowsGateTime) this.#hear(header);
  }

  /** Old samples are dropped, so that a server whose clock was ahead is not followed for good. */
  #hear(serverTime: string): void {
    const offset = Date.parse(serverTime) - performance.now();
    if (!Number.isNaN(offset)) this.#offsets = [offset, ...this.#offsets].slice(0, SAMPLES);
  }
}
