"""/transmit through three real processes, or through the stack at SEMLINK_URL."""

import base64
import io
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

import semlink
from helpers import CAT, comparable
from semlink.core.settings import Settings
from semlink.errors import InvalidInputError
from semlink.session.transmission import transmit


@pytest.fixture(scope="module")
def http(url):
    with httpx.Client(base_url=url, headers=Settings().auth_headers(), timeout=60) as connected:
        yield connected


def post(http, **parts):
    """As curl -F would send it: bytes are files."""
    return http.post(
        "/transmit", files={k: ("f.txt" if isinstance(v, bytes) else None, v) for k, v in parts.items()}
    )


def test_a_photo_comes_back_classified(http, cat_png):
    reply = post(http, image=cat_png, snr_db="5").json()
    assert (reply["scheme"], reply["profile"], reply["idealised"]) == ("semantic", "tuned", [])
    assert reply["prediction"]["clean_label"] == "cat"
    assert reply["image"] is reply["payload"] is None
    assert reply["cost"]["channel_uses"] == 184
    again = post(http, image=cat_png, snr_db="5", seed=str(reply["seed"])).json()
    assert again["prediction"] == reply["prediction"] and again["id"] != reply["id"]


@pytest.mark.parametrize(
    ("has_image", "text", "fields"),
    [
        (True, None, {}),
        (True, None, {"allocator": "dppo", "probe": True}),
        (True, None, {"allocator": "greedy", "channel": "bsc", "crossover": 0.03}),
        (True, None, {"scheme": "analog", "csi": "perfect", "num_rx": 2}),
        (True, "abc", {"scheme": "separate", "profile": "paper", "snr_db": 25}),
        (True, "abc", {"packet_loss": 0.2, "show_mask": True}),
        (False, "abc" * 4000, {"channel": "tdl-a", "doppler_hz": 20}),
    ],
)
def test_the_services_give_what_one_process_gives(client, cat_png, has_image, text, fields):
    image, fields = cat_png if has_image else None, fields | {"text": text, "seed": 3}
    assert comparable(client.transmit(image, **fields)) == comparable(semlink.transmit(image, **fields))


@pytest.mark.parametrize("text", ["meet at noon", " ", "正午に会おう 🛰️ مرحبا", "a\r\nb\n", "\ufeffx"])
def test_text_arrives_exactly(client, text):
    assert client.transmit(text=text, channel="ideal").payload.base64 == text.encode()


def test_fields_as_people_type_them(http, cat_png):
    clean = post(http, image=cat_png, seed="1", allocator="dppo", channel="sui5", modulation="64qam").json()
    typed = post(
        http,
        image=cat_png,
        seed=" 1 ",
        allocator="DPPO",
        channel="SUI-5",
        modulation="64-QAM",
        task="STL10",
        text="",
        snr_db="",
        code=" ",
    ).json()
    assert typed["features"] == clean["features"]
    for bits in ("1010 0101\r\n1", b"\xef\xbb\xbf1010 0101\r\n1"):
        assert post(http, bits=bits, channel="ideal").json()["payload"] == {
            "ok": True,
            "num_bits": 9,
            "base64": "pYA=",
            "bit_errors": 0,
        }


def test_a_file_input_that_a_browser_left_empty_is_not_given(http):
    body = (
        '--b\r\nContent-Disposition: form-data; name="image"; filename=""\r\n'
        "Content-Type: application/octet-stream\r\n\r\n\r\n"
        '--b\r\nContent-Disposition: form-data; name="text"\r\n\r\nhi\r\n--b--\r\n'
    )
    response = http.post(
        "/transmit", content=body, headers={"content-type": "multipart/form-data; boundary=b"}
    )
    assert response.json()["scheme"] == "bits"


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({"image": b"not a picture"}, "not a readable"),
        ({"image": "cat.jpg"}, "must be a file"),
        ({"snr_db": "NaN"}, "snr_db"),
        ({"snr_db": "101"}, "snr_db"),
        ({"snr": "5"}, "snr: is not a known field"),
        ({"channel": "fog"}, "channel: must be one of"),
        ({"allocator": "eam", "budget_bits": "100"}, "from 512 to 4096"),
        ({"allocator": "eam", "max_channel_uses": "100"}, "max_channel_uses"),
        ({"allocator": "eam", "profile": "tuned"}, "allocator cannot be used"),
        ({"scheme": "separate", "budget_bits": "90"}, "budget_bits is too small"),
        ({"scheme": "label", "profile": "paper"}, "no profile=paper"),
        ({"scheme": "semantic", "text": "x"}, "carries no payload"),
        ({"scheme": "bits", "text": "x"}, "takes no image"),
        ({"text": "x", "bits": "1"}, "at most one"),
        ({"bits": "012"}, "'2'"),
        ({"payload": b""}, "empty"),
        ({"packet_loss": "0.1"}, "packet_loss cannot be used"),
        ({"crossover": "0.1"}, "crossover cannot be used with channel=sui5"),
        ({"channel": "bsc", "num_pilots": "8"}, "num_pilots cannot be used with channel=bsc"),
        ({"channel": "bsc", "scheme": "analog"}, "needs a waveform"),
        ({"channel": "custom", "taps": "0:0,x"}, "taps must be"),
        ({"sample_rate_hz": "1e8"}, "has a delay of 1,000 samples"),
        ({"task": "nothing"}, "the tasks are"),
        ({"task": "../stl10"}, "task"),
    ],
)
def test_a_bad_request_gets_a_problem_that_names_the_cause(http, cat_png, parts, cause):
    response = post(http, **{"image": cat_png} | parts)
    assert response.status_code == 422
    assert response.headers["content-type"] == "application/problem+json"
    assert cause in response.json()["detail"]


def test_bodies_that_are_no_form_and_fields_out_of_place(http, cat_png):
    assert http.post("/transmit", json={"text": "x"}).status_code == 422
    assert http.post("/transmit?snr_db=5", data={"text": "x"}).status_code == 422
    assert http.post("/transmit", data={"text": ["x", "y"]}).status_code == 422
    assert (
        http.post("/transmit", content=b"x", headers={"content-type": "multipart/form-data"}).status_code
        == 400
    )


def test_limits_give_413_for_chunked_uploads_too(http):
    assert post(http, payload=bytes((1 << 20) + 1)).status_code == 413
    assert post(http, image=bytes((32 << 20) + 1)).status_code == 413

    def endless():
        yield b'--b\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n'
        yield from (bytes(1 << 20) for _ in range(60))

    response = http.post(
        "/transmit", content=endless(), headers={"content-type": "multipart/form-data; boundary=b"}
    )
    assert response.status_code == 413


def test_only_a_clip_has_the_room_that_a_clip_needs(http):
    half = "1" * (18 << 20)
    for response in (
        http.post("/transmit", data={"text": half, "bits": half}),
        http.post("/transmit", data={"audio": half, "seed": half}, files={"payload": b"x"}),
        http.post("/transmit", files={"text": 2 * half.encode()}),
    ):
        assert response.status_code == 413 and "34 MB" in response.text
    assert "not a whole WAV" in post(http, audio=2 * half.encode()).text


def test_the_client_raises_what_the_service_refuses(client):
    with pytest.raises(InvalidInputError, match="snr_db"):
        client.transmit(text="x", snr_db=1000)


def test_a_picture_comes_as_a_png_with_no_metadata(client):
    exif, buffer = Image.Exif(), io.BytesIO()
    exif[0x010F] = "a camera maker"
    CAT.image.save(buffer, "JPEG", exif=exif)
    reply = client.transmit(buffer.getvalue(), scheme="separate", profile="paper", channel="ideal")
    picture = Image.open(io.BytesIO(reply.image.png_base64))
    assert picture.size == (224, 224) and not picture.info
    assert reply.image.psnr_db > 35 and reply.image.ms_ssim > 0.99


def test_metrics_count_what_the_replies_say(http, client):
    def counters():
        families = text_string_to_metric_families(http.get("/metrics").text)
        mine = {"scheme": "bits", "profile": "paper"}
        return {s.name: s.value for family in families for s in family.samples if s.labels == mine}

    before = counters()
    replies = [
        client.transmit(text="x" * 200, profile="paper", channel="awgn", snr_db=snr) for snr in (5, 25)
    ]
    added = {name: value - before.get(name, 0) for name, value in counters().items()}
    assert (added["semlink_frames_total"], added["semlink_frame_errors_total"]) == (2, 1)
    assert added["semlink_bits_total"] == 3200
    assert added["semlink_bit_errors_total"] == replies[0].payload.bit_errors > 0
    assert added["semlink_channel_uses_total"] == sum(reply.cost.channel_uses for reply in replies)


@pytest.mark.slow
def test_64_clients_each_get_their_own_answer_or_503(http, url):
    def call(number):
        response = httpx.post(
            f"{url}/transmit",
            data={"text": f"{number:04}" * 500, "channel": "ideal"},
            headers=http.headers,
            timeout=60,
            verify=False,
        )
        return response, http.get("/healthz").status_code

    with ThreadPoolExecutor(64) as pool:
        answers = list(pool.map(call, range(192)))
    for number, (response, health) in enumerate(answers):
        assert health == 200
        if response.status_code == 503:
            assert response.headers["retry-after"]
        else:
            assert (
                response.json()["payload"]["base64"]
                == base64.b64encode(f"{number:04}".encode() * 500).decode()
            )
    assert any(response.status_code == 200 for response, _ in answers)


def test_a_value_that_asks_for_nothing_is_honoured_by_every_scheme(client, cat_png):
    neutral = {"packet_loss": 0, "max_retransmissions": 0, "show_mask": False, "doppler_hz": 0}
    plain, spelled = (client.transmit(cat_png, seed=1, channel="awgn", **fields) for fields in ({}, neutral))
    assert comparable(plain) == comparable(spelled)


def test_a_url_encoded_form_is_utf8_whether_escaped_or_not(http):
    def send(body):
        return http.post(
            "/transmit", content=body, headers={"content-type": "application/x-www-form-urlencoded"}
        )

    for text in ("世界".encode(), b"%E4%B8%96%E7%95%8C"):
        reply = send(b"channel=ideal&snr_db=&text=" + text).json()
        assert base64.b64decode(reply["payload"]["base64"]) == "世界".encode()
    assert "UTF-8" in send(b"text=caf%E9").json()["detail"]


@pytest.mark.parametrize(("text", "encoding"), [("€5", "cp1252"), ("世界", "shift_jis"), ("noon", "utf-16")])
def test_a_multipart_field_in_another_encoding_is_refused(http, text, encoding):
    response = http.post("/transmit", files={"text": (None, text.encode(encoding))})
    assert (response.status_code, response.json()["detail"]) == (422, "text is not UTF-8")


def test_too_few_tiles_for_the_payload_are_refused(client, cat_png):
    with pytest.raises(InvalidInputError, match="129 need tiles=4"):
        client.transmit(cat_png, bits="1" * 129, tiles=1)


@pytest.mark.parametrize("channel", [{"channel": "awgn", "snr_db": 60}, {"channel": "bsc", "crossover": 0}])
def test_erased_packets_are_no_bit_errors(channel):
    fields = {"scheme": "separate", "packet_loss": 0.3, "budget_bits": 30_000, "seed": 1} | channel
    assert transmit(CAT, **fields).link.raw_ber == 0
    named = transmit(CAT, code="ldpc-1944-5/6", **fields)  # here an erased packet's burst is silent
    assert named.link.raw_ber == 0 and 0 < named.link.raw_bits < named.cost.coded_bits
