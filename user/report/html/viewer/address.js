// Keeps the page's state in its URL, so that a reload, Back and a pasted link bring it back.

// Browsers refuse more than about ten changes of address a second.
const SETTLE_MS = 150;

export class Address {
  /**
   * @param {() => Record<string, string>} read gives the page's state; empty values are left out
   * @param {(state: URLSearchParams) => Promise<void>} apply
   */
  constructor(read, apply) {
    this.read = read;
    this.apply = apply;
    this.timer = 0;
    // Nothing is saved until the first state is restored, or while one is.
    this.restoring = true;
    addEventListener("popstate", () => this.restore());
  }

  async restore() {
    clearTimeout(this.timer);
    this.restoring = true;
    await this.apply(new URLSearchParams(location.hash.slice(1)));
    this.restoring = false;
  }

  get hash() {
    return `#${new URLSearchParams(Object.entries(this.read()).filter(([, value]) => value))}`;
  }

  // For a small move, which Back should not retrace.
  amend() {
    if (this.restoring) return;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => history.replaceState(null, "", this.hash), SETTLE_MS);
  }

  // For a step that Back undoes.
  push() {
    if (this.restoring) return;
    clearTimeout(this.timer);
    if (this.hash !== location.hash) history.pushState(null, "", this.hash);
  }
}
