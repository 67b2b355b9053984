"""Real ClickHouse engines for tests: Debian's server, and a current one from chdb behind the same HTTP interface."""

import contextlib
import gzip
import http.server
import json
import shutil
import threading
import urllib.error
import urllib.parse

from support.servers import DIRECT, Background, fetch, free_ports, wait_for

SERVER = shutil.which("clickhouse-server", path="/usr/sbin:/usr/bin")
CLUSTER = "gpus"
USER, PASSWORD = "loader", "s3cr/t pass'word"

CONFIGURATION = """<yandex>
  <logger><level>warning</level><console>1</console></logger>
  <listen_host>127.0.0.1</listen_host>
  <http_port>{http_port}</http_port>
  <tcp_port>{tcp_port}</tcp_port>
  <path>{folder}/data/</path>
  <tmp_path>{folder}/tmp/</tmp_path>
  <users_config>{folder}/users.xml</users_config>
  <mark_cache_size>268435456</mark_cache_size>
  <timezone>UTC</timezone>
  <remote_servers><{cluster}>{shards}</{cluster}></remote_servers>
</yandex>"""
SHARD = "<shard><replica><host>127.0.0.1</host><port>{}</port></replica></shard>"
ACCESS = "<networks><ip>127.0.0.1</ip></networks><quota>default</quota>"
USERS = f"""<yandex>
  <profiles><default/><reading><readonly>1</readonly></reading></profiles>
  <users>
    <default><password/><profile>default</profile>{ACCESS}</default>
    <{USER}><password>{PASSWORD}</password><profile>default</profile>{ACCESS}</{USER}>
    <reader><password/><profile>reading</profile>{ACCESS}</reader>
  </users>
  <quotas><default/></quotas>
</yandex>"""


class Engine:
    url = None

    def sql(self, statement):
        return fetch(self.url, statement if isinstance(statement, bytes) else statement.encode()).strip()

    def rows(self, statement):
        settings = "?output_format_json_quote_64bit_integers=0"
        lines = fetch(f"{self.url}/{settings}", f"{statement} FORMAT JSONEachRow".encode())
        return [json.loads(line) for line in lines.splitlines()]

    def count(self, table):
        return int(self.sql(f"SELECT count() FROM {table}"))


class Server(Engine):
    def __init__(self, folder, http_port, tcp_port, shard_ports):
        self.folder, self.tcp_port, self.url = folder, tcp_port, f"http://127.0.0.1:{http_port}"
        shards = "".join(map(SHARD.format, shard_ports))
        folder.mkdir(parents=True)
        (folder / "users.xml").write_text(USERS)
        (folder / "config.xml").write_text(
            CONFIGURATION.format(folder=folder, http_port=http_port, tcp_port=tcp_port, cluster=CLUSTER, shards=shards)
        )
        self.start()

    def start(self):
        self.running = Background(self.folder / "log", SERVER, f"--config-file={self.folder}/config.xml")

    def wait(self):
        wait_for(lambda: self.sql("SELECT 1"), f"ClickHouse, whose log is in {self.folder}")

    def kill(self):
        self.running.kill()


def start_shards(folder, count):
    ports = free_ports(2 * count)
    http_ports, tcp_ports = ports[:count], ports[count:]
    return [Server(folder / f"shard{i}", http_ports[i], tcp_ports[i], tcp_ports) for i in range(count)]


@contextlib.contextmanager
def one_server(folder):
    [server] = start_shards(folder, 1)
    try:
        server.wait()
        yield server
    finally:
        server.kill()


class Site(Engine):
    """Answers each POST with `answer(parameters, body)`, a status and bytes; or drops the connection for None."""

    def __init__(self, answer, tls=None):
        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                body = gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
                parameters = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(self.path).query))
                if reply := answer(parameters, body):
                    self.send_response(reply[0])
                    self.send_header("Content-Length", len(reply[1]))
                    self.end_headers()
                    self.wfile.write(reply[1])

            def log_message(self, *_):
                pass

        self.server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.05,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()


def forward_to(server, spoil=lambda parameters, reply: reply):
    def answer(parameters, body):
        try:
            request = f"{server.url}/?{urllib.parse.urlencode(parameters)}"
            with DIRECT.open(request, body) as response:
                return spoil(parameters, (200, response.read()))
        except urllib.error.HTTPError as error:
            return error.code, error.read()

    return answer


def current_engine(folder):
    """chdb has no network, so its cluster is one shard: itself."""
    from chdb import session

    (folder / "config.xml").write_text(
        f"<clickhouse><tcp_port>{(port := free_ports(1)[0])}</tcp_port>"
        f"<remote_servers><{CLUSTER}>{SHARD.format(port)}</{CLUSTER}></remote_servers></clickhouse>"
    )
    engine = session.Session(f"{folder}/data?config-file={folder}/config.xml")
    engine.query("SET distributed_foreground_insert = 1")

    def answer(parameters, body):
        if "query" in parameters:
            (folder / "upload").write_bytes(body)
            statement = parameters["query"].replace("FORMAT", f"FROM INFILE '{folder}/upload' FORMAT")
        else:
            statement = body.decode()
        try:
            return 200, engine.query(statement, "TSV").bytes()
        except RuntimeError as error:
            return 500, str(error).encode()

    return Site(answer)
