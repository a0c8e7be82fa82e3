// What goes on the wire. OTLP's messages are judged by the official decoder, in tests/interop.

#include <gtest/gtest.h>
#include <snappy.h>

#include <cmath>
#include <protozero/pbf_reader.hpp>

#include "base/text.h"
#include "net/socket_client.h"
#include "publish/push/counters.h"
#include "publish/push/otlp/trace_context.h"
#include "publish/push/protocol.h"

namespace gpuwhy::publish::push {
namespace {

using Lines = std::vector<std::string>;
using Type = Family::Type;

Publication at(int second, Families families) {
  return {.time = Time(second * 1s),
          .started = Time(1s),
          .host = "node",
          .lazy_families = LazyFamilies([families = std::move(families)](const Publication&) { return families; })};
}

Family one(std::string name, double value, Labels labels = {}) {
  const Type type = name.ends_with("_total") ? Type::Counter : Type::Gauge;
  return {std::move(name), type, "", {{std::move(labels), value}}};
}

auto encoder_of(const Result<push::Protocol>& protocol) { return protocol.value().channels.at(0).encode; }

// "a=b c=d VALUE@MILLISECONDS" for each series.
Lines series_in(const Messages& messages) {
  Lines lines;
  for (const std::string& message : messages) {
    std::string plain;
    EXPECT_TRUE(snappy::Uncompress(message.data(), message.size(), &plain));
    for (protozero::pbf_reader request(plain); request.next();) {
      std::string& line = lines.emplace_back();
      for (protozero::pbf_reader series = request.get_message(); series.next();) {
        const bool is_label = series.tag() == 1;
        protozero::pbf_reader part = series.get_message();
        part.next();
        if (is_label) {
          line += part.get_string() + "=";
        } else {
          const double value = part.get_double();
          line += std::isnan(value) ? "stale@" : sprint("{}@", value);
        }
        part.next();
        line += is_label ? part.get_string() + " " : std::to_string(part.get_int64());
      }
    }
  }
  return lines;
}

TEST(RemoteWrite, LabelsAreSortedUniqueAndNeverEmpty) {
  auto encode =
      encoder_of(push::open_remote_write({.address = "http://h", .labels = {{"Zone", "a"}, {"rack", ""}}}, "1"));
  EXPECT_EQ(series_in(encode(at(2, {one("m", 0, {{"uuid", "u"}, {"job", "7"}})}), Turn::Due)),
            Lines{"Zone=a __name__=m exported_job=7 instance=node job=gpuwhy uuid=u 0@2000"});
}

TEST(RemoteWrite, ASeriesThatEndsIsMarkedStaleOnce) {
  auto encode =
      encoder_of(push::open_remote_write({.address = "http://h", .labels = {{"job", ""}, {"instance", ""}}}, "1"));
  encode(at(2, {one("a", 1), one("b", 2)}), Turn::Due);
  EXPECT_TRUE(encode(at(3, {one("a", 1)}), push::Turn::Between).empty());
  EXPECT_EQ(series_in(encode(at(4, {one("a", 1)}), Turn::Due)), (Lines{"__name__=a 1@4000", "__name__=b stale@4000"}));
  EXPECT_EQ(series_in(encode(at(5, {one("a", 3)}), Turn::Due)), Lines{"__name__=a 3@5000"});
  EXPECT_EQ(series_in(encode(at(5, {one("a", 4)}), Turn::Shutdown)), Lines{"__name__=a stale@5001"});
}

TEST(RemoteWrite, ALargePublicationIsSplit) {
  Family family{"m"};
  for (int i = 0; i < 4500; ++i) family.points.push_back({Labels{{"n", std::to_string(i)}}, 1});
  const Messages messages = encoder_of(open_remote_write({.address = "http://h"}, "1"))(at(2, {family}), Turn::Due);
  EXPECT_EQ(messages.size(), 3);
  EXPECT_EQ(series_in(messages).size(), 4500);
}

TEST(Dogstatsd, CountersAreIncrements) {
  auto encode = encoder_of(push::open_dogstatsd({.address = "h"}));
  const auto busy = [](double value) { return one("gpuwhy_busy_seconds_total", value); };
  const auto replays = [](double value) { return one("gpuwhy_pcie_replays_total", value); };
  EXPECT_EQ(encode(at(2, {busy(10)}), Turn::Due), push::Messages{});
  // The first Xid counts. The replays are the driver's, from who knows when.
  EXPECT_EQ(encode(at(3, {busy(10.5), one("gpuwhy_xids_total", 1), replays(900)}), Turn::Due),
            push::Messages{"gpuwhy.busy_seconds:0.5|c\ngpuwhy.xids:1|c\n"});
  EXPECT_EQ(encode(at(4, {replays(902)}), Turn::Due), push::Messages{"gpuwhy.pcie_replays:2|c\n"});
  EXPECT_EQ(encode(at(5, {busy(12), replays(1)}), Turn::Due),
            push::Messages{"gpuwhy.busy_seconds:1.5|c\ngpuwhy.pcie_replays:1|c\n"});
}

TEST(Dogstatsd, OtherPeoplesTextStaysInItsTag) {
  auto encode = encoder_of(push::open_dogstatsd({.address = "h", .labels = {{"a:b", "c"}}}));
  EXPECT_EQ(encode(at(2, {one("gpuwhy_m", 85899345920, {{"host", "n"}, {"user", "x,host:y|T1\nz:1|c"}})}), Turn::Due),
            push::Messages{"gpuwhy.m:85899345920|g|#hostname:n,user:x_host:y_T1 z:1_c,a_b:c\n"});
}

TEST(Dogstatsd, DatagramsHoldWholeLinesAndFitAFrame) {
  Family family{"gpuwhy_m"};
  for (int i = 0; i < 500; ++i) family.points.push_back({Labels{{"n", std::string(i + 1, 'x')}}, 1});
  size_t lines = 0;
  for (const std::string& datagram : encoder_of(push::open_dogstatsd({.address = "h"}))(at(2, {family}), Turn::Due)) {
    EXPECT_LE(datagram.size(), 1432);
    EXPECT_TRUE(datagram.starts_with("gpuwhy.m:") && datagram.ends_with("x\n"));
    lines += std::ranges::count(datagram, '\n');
  }
  EXPECT_EQ(lines, 500);
}

TEST(Dogstatsd, AFindingIsAnEventAtOnce) {
  auto encode = encoder_of(push::open_dogstatsd({.address = "h"}));
  Publication publication = at(2, {one("gpuwhy_m", 1)});
  publication.changes = {
      {{.id = FindingId::Hang, .severity = Severity::Critical, .stored_wording = Wording{"é|", {}, {"Try\n"}}}}};
  EXPECT_EQ(encode(publication, Turn::Between),
            push::Messages{"_e{18,9}:gpuwhy: hang began|é_\\nTry |d:2|k:gpuwhy-hang|t:error"
                           "|#id:hang,severity:critical,hostname:node\n"});
  publication.changes[0].finding.stored_wording->evidence.assign(900, "é");
  EXPECT_LE(encode(publication, Turn::Between).at(0).size(), 1432);
}

TEST(Zabbix, KeysAndNamesCannotCarrySyntax) {
  Publication publication = at(2, {});
  publication.gpus = {{.gpu = share({.kind = EntityKind::Gpu, .id = "a],\"b", .name = "{$SECRET}\xff"}),
                       .metrics = {{Metric::Utilization, 0.29}}}};
  const std::string message = encoder_of(push::open_zabbix({.address = "h"}))(publication, Turn::Due).at(0);
  EXPECT_TRUE(contains(message, R"("key":"gpuwhy.gpu.utilization[a___b]","ns":0,"value":"29")")) << message;
  EXPECT_TRUE(contains(message, "($SECRET)"));
  EXPECT_FALSE(contains(message, "gpuwhy.gpu.power"));
}

TEST(Zabbix, NoGpusIsNoDiscovery) {
  Publication publication = at(2, {});
  publication.findings = {
      {.id = FindingId::DriverUnresponsive, .severity = Severity::Critical, .stored_wording = Wording{"Stuck."}}};
  const std::string message = encoder_of(push::open_zabbix({.address = "h"}))(publication, Turn::Due).at(0);
  EXPECT_FALSE(contains(message, "gpuwhy.discovery"));
  EXPECT_TRUE(contains(message, R"("key":"gpuwhy.finding","ns":0,"value":"critical: driver-unresponsive: Stuck.")"));
}

TEST(Counters, ARunStartsAgainWhenTheTotalFalls) {
  push::Counters counters;
  const auto start = [&](int second, double total) {
    counters.begin(at(second, {}));
    return counters.step("errors", {{}, total}, CountedFrom::Unknown).start;
  };
  EXPECT_EQ(start(10, 5), Time(10s));
  EXPECT_EQ(start(20, 6), Time(10s));
  EXPECT_EQ(start(30, 0), Time(20s));
  EXPECT_EQ(start(40, 1), Time(20s));
}

TEST(OpenPusher, RefusesWhatCannotBeRight) {
  using enum PushProtocol;
  const auto error = [](const PushSettings& settings) {
    const auto opened = open_pusher(settings, "1");
    return opened ? "" : opened.error().message;
  };
  for (const char* address : {"", "h:9090", "http://", "http://user:secret@/x", "http://h/a b"})
    EXPECT_EQ(error({RemoteWrite, address}), "the address is not an http:// or https:// URL");
  EXPECT_TRUE(contains(error({RemoteWrite, "http://h", {}, {"A: b\r\nC: d"}}), "header"));
  EXPECT_TRUE(contains(error({RemoteWrite, "http://h", {}, {}, "", {{"__name__", "x"}}}), "label"));
  EXPECT_TRUE(contains(error({Otlp, "https://h", {}, {}, "/no/such.pem"}), "/no/such.pem"));
  EXPECT_TRUE(contains(error({Zabbix, "h", {}, {"Authorization: x"}}), "not encrypted"));
  EXPECT_TRUE(contains(error({Dogstatsd, "h", 0s}), "interval"));
}

TEST(SocketAddress, IsParsedWholeOrNotAtAll) {
  EXPECT_EQ(net::parse_socket_address("agent", 8125)->text(), "agent:8125");
  EXPECT_EQ(net::parse_socket_address("[::1]", 8125)->text(), "[::1]:8125");
  for (const char* same : {"10.0.0.1:1", "[::1]:65535", "unix:///run/dsd.socket"})
    EXPECT_EQ(net::parse_socket_address(same, 8125)->text(), same);
  for (const char* wrong : {"", ":1", "h:", "h:0", "h:65536", "::1", "[::1", "[::1]1", "udp://h:1", "a b", "unix://x"})
    EXPECT_FALSE(net::parse_socket_address(wrong, 8125)) << wrong;
}

TEST(TraceContext, TakesOnlyAWellFormedParent) {
  using otlp::TraceContext;
  const std::string ids = "-0123456789abcdef0123456789abcdef-fedcba9876543210-";
  EXPECT_EQ(TraceContext::parse("00" + ids + "01")->traceparent(), "00" + ids + "01");
  EXPECT_FALSE(TraceContext::parse("01" + ids + "02-more")->sampled);
  for (const std::string& wrong : {"ff" + ids + "01", "00" + ids + "01-more", "00" + ids, "00" + ids + "0A",
                                   "00-" + std::string(32, '0') + "-fedcba9876543210-01", std::string()})
    EXPECT_FALSE(TraceContext::parse(wrong)) << wrong;
}

}  // namespace
}  // namespace gpuwhy::publish::push
