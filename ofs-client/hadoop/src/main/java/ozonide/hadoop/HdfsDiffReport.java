package ozonide.hadoop;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.hdfs.protocol.SnapshotDiffReport;
import org.apache.hadoop.hdfs.protocol.SnapshotDiffReport.DiffReportEntry;
import org.apache.hadoop.hdfs.protocol.SnapshotDiffReport.DiffType;
import ozonide.hadoop.wire.Json;

/** The only class that needs hadoop-hdfs-client. It is not loaded until a diff is asked for. */
final class HdfsDiffReport {
    private HdfsDiffReport() { }

    static Object of(String root, Json report) throws IOException {
        List<DiffReportEntry> entries = new ArrayList<>();
        for (Json entry : report.list("diffList", Json.class)) {
            byte[] source = entry.text("sourcePath").getBytes(UTF_8);
            byte[] target = entry.has("targetPath") ? entry.text("targetPath").getBytes(UTF_8) : null;
            entries.add(new DiffReportEntry(DiffType.valueOf(entry.text("type")), source, target));
        }
        return new SnapshotDiffReport(root, report.text("fromSnapshot"), report.text("toSnapshot"), entries);
    }
}
