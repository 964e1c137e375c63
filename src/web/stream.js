// One WebSocket to /v1/stream, which comes back by itself until it is closed or turned away.
import { parseJson } from "./api.js";

/** @import { StreamFrame } from "./types.js" */

const RETRY_MS_MIN = 250;
const RETRY_MS_MAX = 4000;

/** Another try with the same token would end in the same way, or would throw out whoever has taken over. */
const FINAL_REASONS = ["unauthorized", "expired", "revoked", "replaced", "no_actor", "migrated"];

export class Stream {
  /** @type {WebSocket | undefined} */
  #socket;
  #retryMs = RETRY_MS_MIN;
  #timer = 0;

  /**
   * @param {string | null} token
   * @param {(frame: StreamFrame) => void} onFrame
   * @param {(reason: string, isFinal: boolean) => void} onClose
   */
  constructor(token, onFrame, onClose) {
    this.token = token;
    this.onFrame = onFrame;
    this.onClose = onClose;
    this.#open();
  }

  #open() {
    const address = new URL("v1/stream", location.href);
    address.protocol = address.protocol.replace("http", "ws");
    const socket = new WebSocket(address);
    this.#socket = socket;
    socket.onopen = () => this.send({ type: "hello", token: this.token ?? undefined });
    socket.onmessage = (message) => {
      const frame = parseJson(message.data);
      if (frame.type === "welcome") this.#retryMs = RETRY_MS_MIN;
      this.onFrame(frame);
    };
    socket.onclose = ({ reason }) => {
      const isFinal = FINAL_REASONS.includes(reason);
      if (!isFinal) this.#timer = setTimeout(() => this.#open(), this.#retryMs);
      this.#retryMs = Math.min(this.#retryMs * 2, RETRY_MS_MAX);
      this.onClose(reason, isFinal);
    };
  }

  /**
   * @param {object} frame
   * @returns {boolean} Whether the socket was open to take it.
   */
  send(frame) {
    if (this.#socket?.readyState !== WebSocket.OPEN) return false;
    this.#socket.send(JSON.stringify(frame));
    return true;
  }

  close() {
    clearTimeout(this.#timer);
    if (!this.#socket) return;
    this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
  }
}
