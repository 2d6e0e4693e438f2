<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="5" errors="1" failures="2" skipped="1">
	<testsuite name="example.com/jobs/plain" tests="4" failures="2" errors="0" id="0" hostname="localhost" skipped="1" time="0.006" timestamp="2026-12-25T10:16:08Z">
		<testcase name="TestTrains" classname="example.com/jobs/plain" time="0.000">
			<failure message="Failed"></failure>
		</testcase>
		<testcase name="TestTrains/one_worker" classname="example.com/jobs/plain" time="0.000"></testcase>
		<testcase name="TestTrains/two_workers" classname="example.com/jobs/plain" time="0.000">
			<failure message="Failed"><![CDATA[    jobs_test.go:7: loss did not fall]]></failure>
		</testcase>
		<testcase name="TestGPU" classname="example.com/jobs/plain" time="0.000">
			<skipped message="Skipped"><![CDATA[    jobs_test.go:9: needs a GPU]]></skipped>
		</testcase>
	</testsuite>
	<testsuite name="example.com/jobs/broken" tests="1" failures="0" errors="1" id="1" hostname="localhost" time="0.000" timestamp="2026-12-25T10:16:08Z">
		<testcase name="[build failed]" classname="example.com/jobs/broken" time="0.000">
			<error message="Build error"><![CDATA[broken/x_test.go:5:28: undefined: missing]]></error>
		</testcase>
	</testsuite>
</testsuites>
