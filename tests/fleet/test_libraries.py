"""libcurl and libmicrohttpd are needed only by the commands that use them."""

from support.servers import free_ports
from support.simulator import simulate


def test_without_them_the_rest_works_and_the_message_says_what_to_install(rankscope, tmp_path):
    for name in ("libcurl.so.4", "libcurl-gnutls.so.4", "libmicrohttpd.so.12"):
        (tmp_path / name).write_text("not a library")
    broken = {"LD_LIBRARY_PATH": tmp_path}
    simulate(tmp_path / "job", format="rsc", data=2, steps=2)
    rankscope("metrics", tmp_path / "job", env=broken)
    assert "install libmicrohttpd" in rankscope("metrics", "--serve", 0, tmp_path / "job", env=broken, status=1).stderr
    assert "install libcurl" in rankscope("ship", f"http://127.0.0.1:{free_ports(1)[0]}", env=broken, status=1).stderr
