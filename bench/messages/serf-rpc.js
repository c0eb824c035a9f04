import { once } from 'node:events';
import { connect } from 'node:net';
import { Packr, UnpackrStream } from 'msgpackr';

const packr = new Packr({ useRecords: false });

/** Serf's RPC, which `serf query` itself uses. Each request, and each record in answer, is a header and then any body. */
export class SerfRpc {
  #socket;
  #readers = new Map();
  #serials = 0;

  static async open(host, port) {
    const rpc = new SerfRpc();
    let reader;
    rpc.#socket = connect(port, host);
    await once(rpc.#socket, 'connect');
    rpc.#socket
      .on('error', () => undefined)
      .pipe(new UnpackrStream({ useRecords: false }))
      .on('data', (item) => {
        if (item.Error) throw new Error(`Serf says: ${item.Error}`);
        if ('Seq' in item) reader = rpc.#readers.get(Number(item.Seq));
        else reader?.(item);
      });
    rpc.send('handshake', { Version: 1 });
    return rpc;
  }

  /** `read` gets each body that answers it. */
  send(command, body, read) {
    if (read) this.#readers.set(this.#serials + 1, read);
    this.#socket.write(Buffer.concat([packr.pack({ Command: command, Seq: ++this.#serials }), packr.pack(body)]));
  }

  close() {
    this.#socket.destroy();
  }
}
