#include "collect/python/loaded_image.h"

#include <elf.h>

namespace gpuwhy::collect::python {
namespace {

constexpr unsigned kMostSegments = 64;
constexpr unsigned kMostDynamicEntries = 512;
constexpr unsigned kLongestChain = 256;

Address word_at(Address table, uint64_t index) { return table + index * sizeof(uint32_t); }

}  // namespace

std::optional<LoadedImage> LoadedImage::at(RemoteMemory& memory, Address start) {
  const auto header = memory.value<Elf64_Ehdr>(start);
  if (!header || std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64 ||
      header->e_phnum > kMostSegments)
    return std::nullopt;
  LoadedImage image(memory);
  Address dynamic = 0;
  for (unsigned i = 0; i < header->e_phnum; ++i) {
    const auto segment = memory.value<Elf64_Phdr>(start + header->e_phoff + i * sizeof(Elf64_Phdr));
    if (!segment) return std::nullopt;
    if (segment->p_type == PT_LOAD && segment->p_offset == 0) image.bias_ = start - segment->p_vaddr;
    if (segment->p_type == PT_DYNAMIC) dynamic = segment->p_vaddr;
  }
  return image.read_dynamic_section(image.bias_ + dynamic, start) ? std::optional(image) : std::nullopt;
}

bool LoadedImage::read_dynamic_section(Address section, Address start) {
  for (unsigned i = 0; i < kMostDynamicEntries; ++i) {
    const auto entry = memory_->value<Elf64_Dyn>(section + i * sizeof(Elf64_Dyn));
    if (!entry || entry->d_tag == DT_NULL) break;
    // glibc relocates these in place, and musl does not.
    const Address table = entry->d_un.d_ptr < start ? entry->d_un.d_ptr + bias_ : entry->d_un.d_ptr;
    if (entry->d_tag == DT_SYMTAB) symbols_ = table;
    if (entry->d_tag == DT_STRTAB) names_ = table;
    if (entry->d_tag == DT_GNU_HASH) gnu_hash_ = table;
    if (entry->d_tag == DT_HASH) sysv_hash_ = table;
  }
  return symbols_ != 0 && names_ != 0;
}

std::optional<Address> LoadedImage::find(std::string_view name) const {
  return gnu_hash_ != 0 ? find_by_gnu_hash(name) : find_by_sysv_hash(name);
}

std::optional<Address> LoadedImage::address_if_named(uint32_t index, std::string_view name) const {
  const auto symbol = memory_->value<Elf64_Sym>(symbols_ + index * sizeof(Elf64_Sym));
  if (!symbol || symbol->st_shndx == SHN_UNDEF) return std::nullopt;
  const bool is_it = memory_->bytes(names_ + symbol->st_name, name.size() + 1) == std::string(name) + '\0';
  return is_it ? std::optional(bias_ + symbol->st_value) : std::nullopt;
}

std::optional<Address> LoadedImage::find_by_gnu_hash(std::string_view name) const {
  struct Header {
    uint32_t buckets, first_symbol, filter_words, filter_shift;
  };
  const auto header = memory_->value<Header>(gnu_hash_);
  if (!header || header->buckets == 0) return std::nullopt;
  uint32_t hash = 5381;
  for (const char c : name) hash = hash * 33 + static_cast<unsigned char>(c);
  const Address buckets = gnu_hash_ + sizeof(Header) + header->filter_words * sizeof(uint64_t);
  const Address chains = word_at(buckets, header->buckets);
  uint32_t index = memory_->value<uint32_t>(word_at(buckets, hash % header->buckets)).value_or(0);
  for (unsigned step = 0; step < kLongestChain && index != 0 && index >= header->first_symbol; ++step, ++index) {
    if (const auto found = address_if_named(index, name)) return found;
    const bool is_last = (memory_->value<uint32_t>(word_at(chains, index - header->first_symbol)).value_or(1) & 1) != 0;
    if (is_last) break;
  }
  return std::nullopt;
}

std::optional<Address> LoadedImage::find_by_sysv_hash(std::string_view name) const {
  const uint32_t buckets = memory_->value<uint32_t>(sysv_hash_).value_or(0);
  if (buckets == 0) return std::nullopt;
  uint32_t hash = 0;
  for (const char c : name) {
    hash = (hash << 4) + static_cast<unsigned char>(c);
    hash = (hash ^ ((hash & 0xf0000000) >> 24)) & 0x0fffffff;
  }
  uint32_t index = memory_->value<uint32_t>(word_at(sysv_hash_, uint64_t{2} + hash % buckets)).value_or(0);
  for (unsigned step = 0; step < kLongestChain && index != 0; ++step) {
    if (const auto found = address_if_named(index, name)) return found;
    index = memory_->value<uint32_t>(word_at(sysv_hash_, uint64_t{2} + buckets + index)).value_or(0);
  }
  return std::nullopt;
}

}  // namespace gpuwhy::collect::python
