#include "model/kernels/kernel.h"

#include <gtest/gtest.h>

namespace gpuwhy {
namespace {

using enum KernelClass;
using enum Arithmetic;

struct Named {
  const char* full_name;
  const char* name;  // null if it is the same
  KernelClass kernel_class;
  Arithmetic arithmetic = Unknown;
};

const Named kKernels[] = {
    {"void at::native::elementwise_kernel<128, 2, at::native::gpu_kernel_impl_nocast<at::native::BinaryFunctor<float, "
     "float, float, at::native::binary_internal::MulFunctor<float> > >(at::TensorIteratorBase&)>(int)",
     "elementwise<MulFunctor>", Elementwise},
    {"void at::native::(anonymous namespace)::vectorized_layer_norm_kernel<float, float>(int, float)",
     "vectorized_layer_norm_kernel", Normalization},
    {"void at::native::reduce_kernel<512, 1, at::native::ReduceOp<float, at::native::MeanOps<float> > >(int)",
     "reduce_kernel<MeanOps>", Reduction},
    {"void cutlass::Kernel2<cutlass_80_simt_sgemm_128x256_8x4_nt_align1>(Params)",
     "cutlass_80_simt_sgemm_128x256_8x4_nt_align1", Matmul, Plain},
    {"void cutlass::device_kernel<cutlass::gemm::kernel::GemmUniversal<cutlass::gemm::collective::CollectiveMma<GMMA> "
     "> >(P)",
     "device_kernel<GemmUniversal>", Matmul, TensorCores},
    {"sm80_xmma_gemm_f32f32_f32f32_f32_tn_n_tilesize64x256x8_stage3_warpsize1x4x1_ffma", nullptr, Matmul, Plain},
    {"sm90_xmma_fprop_implicit_gemm_f32f32_tf32f32_f32_nhwckrsc_nhwc", nullptr, Convolution, TensorCores},
    {"volta_scudnn_128x64_relu_interior_nn_v1", nullptr, Convolution, Plain},
    {"void gemv2T_kernel_val<int, int, float>(Params)", "gemv2T_kernel_val", Matmul},
    {"Cijk_Alik_Bljk_BBS_BH_MT256x128x32_MI32x32x8x1", nullptr, Matmul, TensorCores},
    {"void pytorch_flash::flash_fwd_kernel<Flash_fwd_kernel_traits<64> >(Flash_fwd_params)", "flash_fwd_kernel",
     Attention, TensorCores},
    {"void flashinfer::norm::RMSNormKernel<8u, __half>(__half*)", "RMSNormKernel", Normalization},
    {"triton_poi_fused__scaled_dot_product_flash_attention_convolution_3", nullptr, Elementwise},
    {"triton_red_fused_native_layer_norm_0", nullptr, Normalization},
    {"ncclDevKernel_AllReduce_Sum_bf16_RING_LL(ncclDevComm*, unsigned long)",
     "ncclDevKernel_AllReduce_Sum_bf16_RING_LL", Collective},
    {"void fbgemm_gpu::permute_2D_data_kernel<false>(int)", "permute_2D_data_kernel", Other},
    {"_ZN2at6native18elementwise_kernelILi128ELi2EZ", "elementwise_kernel", Elementwise},
    {"void dpsk::ep::internode::dispatch<false, 4>(int4*)", "dispatch", Collective},
    {"bmm_Bfloat16_MxE2m1MxE4m3_Fp32_t128x8x256", nullptr, Matmul},
    {"igemm_fwd_gtcx3_nhwc_fp16_bx0_ex1", nullptr, Convolution},
    {"_Z999short", nullptr, Other},
    {"<(", nullptr, Other},
};

TEST(KernelNames, GiveAShortNameAClassAndTheArithmetic) {
  for (const Named& expected : kKernels) {
    const KernelPtr kernel = make_kernel(expected.full_name);
    EXPECT_EQ(kernel->name, expected.name != nullptr ? expected.name : expected.full_name);
    EXPECT_EQ(name_of(kernel->kernel_class), name_of(expected.kernel_class)) << expected.full_name;
    EXPECT_EQ(kernel->arithmetic, expected.arithmetic) << expected.full_name;
  }
}

// A recording keeps only the name.
TEST(KernelNames, ThoseThatStandForAClassHaveThatClass) {
  for (size_t i = 0; i < static_cast<size_t>(Count); ++i)
    EXPECT_EQ(other_kernels(static_cast<KernelClass>(i))->kernel_class, static_cast<KernelClass>(i));
}

}  // namespace
}  // namespace gpuwhy
