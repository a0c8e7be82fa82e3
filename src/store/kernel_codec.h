#pragma once

#include "model/kernels/kernel_profile.h"
#include "store/fields.h"

// What a profiler's trace shows of a GPU, in a block.
namespace gpuwhy::store {

// A Track.kernels message.
std::string encode_kernels(const KernelProfile& profile, int64_t position);

// How many entries it has, which count among a block's items.
size_t items_in(const KernelProfile& profile);

// It throws on bad bytes, as Fields does.
KernelProfile decode_kernels(const Fields& fields);

}  // namespace gpuwhy::store
