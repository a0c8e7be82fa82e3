#include "ingest/round/tick_builder.h"

#include "model/hardware/instance.h"
#include "support.h"

namespace gpuwhy::ingest {
namespace {

LogTick gpu_with_an_instance(TickBuilder& builder, const std::string& name) {
  builder.add({.kind = EntityKind::Gpu, .id = "gpu0", .name = name});
  builder.add({.kind = EntityKind::Instance, .id = "gpu0/mig1", .parent = "gpu0"});
  return builder.close();
}

TEST(TickBuilder, AnEntityIsSharedUntilItsDescriptionChanges) {
  TickBuilder builder;
  const LogTick first = gpu_with_an_instance(builder, "A100");
  EXPECT_EQ(builder.find("gpu0"), nullptr);
  const LogTick same = gpu_with_an_instance(builder, "A100");
  const LogTick renamed = gpu_with_an_instance(builder, "H100");
  EXPECT_TRUE(is_split(*first.observations[0].entity));
  EXPECT_EQ(same.observations[0].entity, first.observations[0].entity);
  EXPECT_EQ(renamed.observations[0].entity->name, "H100");
  EXPECT_TRUE(is_split(*renamed.observations[0].entity));
  EXPECT_EQ(renamed.observations[1].entity, first.observations[1].entity);
}

TEST(TickBuilder, GpusWithOneUuidStayApart) {
  TickBuilder builder;
  std::string ids;
  for (int index = 0; index < 3; ++index) {
    Entity gpu{.kind = EntityKind::Gpu, .index = index, .uuid = "GPU-xxxx", .pci_address = "0000:00:00.0"};
    builder.identify(gpu);
    ids += builder.add(gpu).entity->id + " ";
  }
  EXPECT_EQ(ids, "GPU-xxxx 0000:00:00.0 gpu2 ");
}

TEST(TickBuilder, AGpuOutlastsTheProcessesThatAreForgotten) {
  TickBuilder builder;
  const Entity gpu{.kind = EntityKind::Gpu, .id = "gpu0"};
  const EntityPtr first = builder.intern(gpu);
  for (int pid = 1; pid < 5000; ++pid) {
    ASSERT_FALSE(builder.has(first));
    builder.add(gpu);
    builder.add_client(gpu, {.pid = pid}, false);
    ASSERT_TRUE(builder.has(first));
    const LogTick tick = builder.close();
    ASSERT_EQ(tick.observations.size(), 3U);
    ASSERT_EQ(tick.observations[0].entity, first);
  }
}

}  // namespace
}  // namespace gpuwhy::ingest
