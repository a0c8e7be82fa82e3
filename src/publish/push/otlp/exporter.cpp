#include "publish/push/otlp/exporter.h"

#include <zlib.h>

#include <map>
#include <protozero/pbf_reader.hpp>

#include "base/safe_text.h"
#include "publish/push/otlp/attributes.h"

namespace gpuwhy::publish::otlp {
namespace {

using protozero::pbf_writer;

// The three signals' requests and responses number their fields alike.
enum RequestField : uint32_t { kBatch = 1 };
enum BatchField : uint32_t { kResource = 1, kScoped };
enum ResourceField : uint32_t { kResourceAttribute = 1 };
enum ScopeField : uint32_t { kScope = 1, kScopeName = 1, kScopeVersion };
enum ResponseField : uint32_t { kPartialSuccess = 1, kRejected = 1, kReason };

// Empty if there was no memory for it.
std::string gzipped(std::string bytes) {
  constexpr int kWindowWithGzipHeader = MAX_WBITS + 16;
  constexpr int kUsualMemoryLevel = 8;
  z_stream stream{};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, kWindowWithGzipHeader, kUsualMemoryLevel, Z_DEFAULT_STRATEGY) !=
      Z_OK)
    return "";
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

bool is_passing(long status) { return status == 429 || status == 502 || status == 503 || status == 504; }

// A receiver may answer 200 and yet have refused a part, which must not be sent again.
Attempt judge_success(const std::string& body) {
  using protozero::pbf_wire_type;
  int64_t rejected = 0;
  std::string reason;
  try {
    protozero::pbf_reader response(body);
    if (!response.next(kPartialSuccess, pbf_wire_type::length_delimited)) return {};
    protozero::pbf_reader for_count = response.get_message();
    protozero::pbf_reader for_reason = for_count;
    if (for_count.next(kRejected, pbf_wire_type::varint)) rejected = for_count.get_int64();
    if (for_reason.next(kReason, pbf_wire_type::length_delimited)) reason = for_reason.get_string();
  } catch (const protozero::exception&) {
    return {};  // some answer with a word of text
  }
  if (rejected <= 0) return {};
  return {Attempt::Outcome::Refused,
          sprint("it rejected {} of the items{}{}", rejected, reason.empty() ? "" : ": ", shortened(reason, 200))};
}

}  // namespace

Result<Exporter> Exporter::open(Destination destination, Labels resource, std::string_view version) {
  if (destination.gzip) destination.request.headers.emplace_back("Content-Encoding: gzip");
  auto receiver = push::HttpReceiver::open(std::move(destination.request), version);
  if (!receiver) return fail(receiver.error());
  Exporter exporter;
  exporter.receiver_ = std::move(*receiver);
  exporter.gzip_ = destination.gzip;
  exporter.resource_ = std::move(resource);
  exporter.version_ = version;
  return exporter;
}

std::string Exporter::request(const std::string& host, const std::function<void(pbf_writer&)>& add_items) const {
  // Prometheus and Mimir make `instance` of the last, and need it to keep machines apart.
  std::map<std::string, std::string> described{
      {"service.name", "gpuwhy"}, {"host.name", host}, {"service.instance.id", host}};
  for (const auto& [name, value] : resource_) described[name] = value;
  std::string bytes;
  {
    pbf_writer request(bytes);
    pbf_writer batch(request, kBatch);
    {
      pbf_writer resource(batch, kResource);
      for (const auto& [name, value] : described) Attributes(resource, kResourceAttribute).text(name, value);
    }
    pbf_writer scoped(batch, kScoped);
    {
      pbf_writer scope(scoped, kScope);
      scope.add_string(kScopeName, "gpuwhy");
      scope.add_string(kScopeVersion, version_);
    }
    add_items(scoped);
  }
  return gzip_ ? gzipped(std::move(bytes)) : bytes;
}

Attempt Exporter::send(const std::string& request, const std::atomic<bool>& stopping) const {
  const auto response = receiver_.post(request, stopping);
  const Attempt attempt = attempt_from(response, is_passing);
  return attempt.outcome == Attempt::Outcome::Delivered ? judge_success(response->body) : attempt;
}

}  // namespace gpuwhy::publish::otlp
