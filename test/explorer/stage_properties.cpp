// A sample of the random workloads of ./run storm.

#include "../../bench/storm/pipeline_simulation.hpp"

#include <boost/test/unit_test.hpp>

BOOST_AUTO_TEST_SUITE(stage_properties)

BOOST_AUTO_TEST_CASE(random_workloads_sink_each_item_once_and_lose_few) {
    namespace pipelines = storm::pipelines;
    int item_count = 0;
    int lost_count = 0;
    for (std::uint64_t seed = 0; seed < 30; ++seed) {
        pipelines::workload drawn = pipelines::workload_generator{seed}.draw_faults_and_features();
        drawn.item_count = std::min(drawn.item_count, 1500);
        const pipelines::stage_result result = pipelines::stage_simulation{drawn}.run();
        BOOST_TEST_CONTEXT("seed " << seed) BOOST_TEST(result.violation_count == 0);
        item_count += result.item_count;
        lost_count += result.good_failed_count + result.unread_count;
    }
    BOOST_TEST(lost_count * 200 < item_count);
}

BOOST_AUTO_TEST_SUITE_END()
