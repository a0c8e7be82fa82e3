#include "server_support.h"
#include "view/export_table.h"
#include "view/json/json.h"
#include "view/report/document.h"
#include "view/text/explain_markdown.h"
#include "view/text/explain_text.h"
#include "view/text/servers_text.h"

namespace gpuwhy {
namespace {

const diagnose::Assumptions kWithAPrice{.prices = {.every_gpu = 3.6}};

std::string text_of(const Serving& serving) { return view::explain_text(serving.diagnosis(kWithAPrice), {}, {}); }

TEST(ServerViews, TheTextHasABlockOfFigures) {
  const std::string text = text_of({});
  EXPECT_TRUE(mentions({text}, R"(
  Server       vLLM on 127.0.0.1:8000, GPU 0
  Model        demo-8b, 15.0 GiB
  Requests     48 running, 0 waiting, 8 finished per second
  KV cache     45% full
  Latency      70 ms to first token, 20 ms between tokens, 10 ms in the queue
  Tokens       2400/s generated, 8000/s of prompts; MBU 24% (model bandwidth utilization); $0.42 for a million tokens
)"));
  EXPECT_FALSE(contains(text, "Throughput"));
}

TEST(ServerViews, OneScrapeHasNoRatesAndSaysWhatItsTimesAre) {
  SampleList source = Serving{.is_scraped = true}.source();
  Sample last = drain(source).back();
  last.span = {};
  SampleList scrape({last});
  const diagnose::Diagnosis diagnosis = diagnosis_of(scrape);
  EXPECT_TRUE(mentions({view::servers_text(diagnosis.servers, {})}, "means since the server started"));
  const std::string text = view::explain_text(diagnosis, {}, {});
  EXPECT_TRUE(mentions({text}, "20 ms between tokens, 10 ms in the queue (means since it started)\n"));
  EXPECT_FALSE(contains(text, "/s generated"));
}

TEST(ServerViews, ManyServersAreATableOfThoseWithTheLongestQueues) {
  const auto last_has_a_queue = [](sources::SimulatedServer& server, int index, int) {
    server.waiting = index == 23 ? 1 : 0;
  };
  const std::string text = text_of({.gpus = 24, .seconds = 4, .script = last_has_a_queue, .is_scraped = true});
  EXPECT_TRUE(mentions({text}, "  vLLM on 127.0.0.1:8023  48   1     45%  70 ms  20 ms  2400   demo-8b\n  4 more"));
}

TEST(ServerViews, JsonListsServersOnlyIfThereAreAny) {
  EXPECT_FALSE(contains(view::explain_json(diagnosis_of(sources::Simulation{}), {}), "servers"));
  const std::string text = view::explain_json(Serving{}.diagnosis(kWithAPrice), {});
  for (const char* member : {R"("address": "127.0.0.1:8000")", R"("model": "demo-8b")", R"("running_requests": 48,)",
                             R"("kv_cache_ratio": 0.45,)", R"("first_token_seconds": 0.07,)",
                             R"("generated_tokens_per_second": 2400,)", R"("cost_per_million_tokens": 0.416667,)"})
    EXPECT_TRUE(mentions({text}, member));
  EXPECT_FALSE(contains(view::explain_json(Serving{.is_scraped = true}.diagnosis(kWithAPrice), {}), "mbu"));
}

TEST(ServerViews, AModelsNameStaysText) {
  const Serving serving{.script = [](sources::SimulatedServer& server, int, int) {
    server.settings = {{ServerSetting::Model, "=a|<b>[c](d)\x1b[2J"}};
  }};
  EXPECT_FALSE(contains(text_of(serving), "\x1b"));
  EXPECT_TRUE(mentions({view::explain_markdown(serving.diagnosis(), {}, "1")}, R"(| Model | =a\|\<b>\[c\](d))"));
  SampleList source = serving.source();
  view::ExportTable table(view::ExportFormat::Csv, view::ExportRows::Servers, source.info());
  std::string rows;
  table.add(drain(source).back(), rows);
  EXPECT_TRUE(mentions({rows}, ",server,address,pid,gpus,model,server_up,server_running_requests,"));
  EXPECT_TRUE(mentions({rows}, ",'=a|<b>"));
}

TEST(ServerViews, AReportOfScrapesAloneHasTheirTableAndCharts) {
  SampleList source = Serving{.gpus = 2, .is_scraped = true}.source();
  view::History history;
  diagnose::Engine engine(TimeBase::Utc);
  engine.watch([&](const Window& window) { history.add(window); });
  for (const Sample& sample : drain(source)) {
    history.add(sample);
    engine.add(sample);
  }
  const diagnose::Diagnosis diagnosis = engine.finish();
  history.finish();
  const std::string document = view::report_document({diagnosis, source.info(), history}, "1");
  for (const char* part : {R"("servers":{"header":["Server","Running","Waiting")", R"("title":"Requests waiting")",
                           R"("title":"KV cache")", R"("label":"vLLM on 127.0.0.1:8001","mean":[2400,2400,)"})
    EXPECT_TRUE(mentions({document}, part));
}

}  // namespace
}  // namespace gpuwhy
