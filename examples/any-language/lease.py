# Does a job on one host at a time: python3 lease.py DATA_DIR/sockets/control.sock
import http.client, json, socket, sys, time

def now():  # Unlike time.monotonic(), this clock runs on while the machine sleeps.
    return time.clock_gettime(time.CLOCK_BOOTTIME)

def call(operation, **arguments):
    connection = http.client.HTTPConnection('localhost')
    with socket.socket(socket.AF_UNIX) as connection.sock:
        connection.sock.connect(sys.argv[1])
        connection.request('POST', f'/v1/{operation}', json.dumps(arguments))
        response = connection.getresponse()
        answer = json.load(response)
    if response.status != 200:
        sys.exit(f"{answer['code']}: {answer['message']}")
    return answer

lease = call('acquireLease', name='billing', ttlMs=5000)  # It waits for its turn.
try:
    while True:
        asked = now()  # The lease counts from before the call.
        valid_until = asked + call('renewLease', **lease)['validForMs'] / 1000
        while now() < min(valid_until, asked + 1):
            print('one step, with token', lease['token'], flush=True)
            time.sleep(0.2)
finally:
    call('releaseLease', **lease)
