#include "store/frame.h"

#include <zlib.h>
#include <zstd.h>

#include <memory>

namespace gpuwhy::store {
namespace {

constexpr size_t kVersionAt = 14;
constexpr size_t kStartAt = 16;
constexpr size_t kEndAt = 24;
constexpr size_t kBodySizeAt = 32;
constexpr size_t kChecksumAt = 36;
constexpr size_t kLargestBlock = size_t{32} << 20;  // compressed or not

void append_little_endian(std::string& out, uint64_t value, int size) {
  for (int i = 0; i < size; ++i) out += static_cast<char>(value >> (8 * i));
}

uint64_t little_endian(std::string_view bytes, size_t at, int size) {
  uint64_t value = 0;
  for (int i = size; i-- > 0;) value = value << 8 | static_cast<unsigned char>(bytes[at + i]);
  return value;
}

uint64_t header_checksum(std::string_view header) {
  return crc32(0, reinterpret_cast<const Bytef*>(header.data()), kChecksumAt);
}

Result<std::string> compress(std::string_view plain, Packing packing) {
  if (plain.size() > kLargestBlock) return fail("a sample is too large to record");
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  if (!context) return fail("out of memory");
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  if (packing == Packing::Quickest) ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, 1);
  // Left to itself, zstd takes several MiB for a high level. What repeats in a block is mostly close by.
  if (packing == Packing::Tight) {
    for (const auto& [parameter, value] :
         {std::pair{ZSTD_c_compressionLevel, 9}, {ZSTD_c_hashLog, 16}, {ZSTD_c_chainLog, 16}})
      ZSTD_CCtx_setParameter(context.get(), parameter, value);
  }
  std::string body(ZSTD_compressBound(plain.size()), '\0');
  const size_t size = ZSTD_compress2(context.get(), body.data(), body.size(), plain.data(), plain.size());
  if (ZSTD_isError(size) != 0) return fail("cannot compress: {}", ZSTD_getErrorName(size));
  body.resize(size);
  return body;
}

Result<Block> decode_body(std::string_view body, const FrameFilter& filter) {
  const auto size = ZSTD_getFrameContentSize(body.data(), body.size());
  if (size > kLargestBlock) return fail("bad size");  // zstd's two error values are huge too
  std::string plain(size, '\0');
  if (ZSTD_decompress(plain.data(), plain.size(), body.data(), body.size()) != size) return fail("bad checksum");
  return filter.only_usage ? decode_usage(plain) : decode_block(plain);
}

// Up to the next signature, or to where one could be starting at the end of `bytes`. The size in a header is not
// trusted for this: after a cut frame, the next begins sooner.
FrameScan damaged(std::string_view bytes, uint16_t version) {
  const size_t next = bytes.find(kFrameSignature, 1);
  const size_t size = next != std::string_view::npos ? next : bytes.size() - kFrameSignature.size() + 1;
  return {FrameScan::Outcome::Damaged, size, version};
}

bool is_outside(std::string_view header, const FrameFilter& filter) {
  const auto time_at = [&](size_t at) { return Time{Duration{static_cast<int64_t>(little_endian(header, at, 8))}}; };
  return (filter.since && time_at(kEndAt) < *filter.since) || (filter.until && time_at(kStartAt) > *filter.until);
}

}  // namespace

Result<std::string> encode_frame(const Block& block) {
  const Sample& first = block.samples.front();
  return frame_of({.bytes = encode_block(block), .start = first.time - first.span, .last = block.samples.back().time},
                  Packing::Quick);
}

Result<std::string> frame_of(const EncodedBlock& block, Packing packing) {
  const auto body = compress(block.bytes, packing);
  if (!body) return fail(body.error());
  std::string frame(kFrameSignature);
  append_little_endian(frame, kFormatVersion, 2);
  append_little_endian(frame, block.start.time_since_epoch().count(), 8);
  append_little_endian(frame, block.last.time_since_epoch().count(), 8);
  append_little_endian(frame, body->size(), 4);
  append_little_endian(frame, header_checksum(frame), 4);
  return frame + *body;
}

FrameScan scan_frame(std::string_view bytes, const FrameFilter& filter) {
  using enum FrameScan::Outcome;
  if (bytes.size() < kFrameHeaderSize) return {Incomplete, kFrameHeaderSize};
  if (!bytes.starts_with(kFrameSignature)) return damaged(bytes, 0);
  const auto version = static_cast<uint16_t>(little_endian(bytes, kVersionAt, 2));
  if (little_endian(bytes, kChecksumAt, 4) != header_checksum(bytes)) return damaged(bytes, version);
  if (version > kFormatVersion) return {Newer, 0, version};
  const size_t body_size = little_endian(bytes, kBodySizeAt, 4);
  if (body_size > kLargestBlock) return damaged(bytes, version);
  const size_t size = kFrameHeaderSize + body_size;
  if (bytes.size() < size) return {Incomplete, size, version};
  if (is_outside(bytes, filter)) return {Frame, size, version};
  auto block = decode_body(bytes.substr(kFrameHeaderSize, body_size), filter);
  if (!block) return damaged(bytes, version);
  return {Frame, size, version, std::move(*block)};
}

}  // namespace gpuwhy::store
