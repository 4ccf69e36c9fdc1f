import static java.nio.charset.StandardCharsets.UTF_8;

import io.debezium.embedded.Connect;
import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.source.SourceRecord;

/**
 * Runs one Debezium connector for each properties file, and appends its records to NAME.journal: the topic, then the
 * key and value with schema blocks, then both without, between tabs. While a file `unacknowledged` exists, records are
 * written but their offsets are not kept, so a restart sends them again.
 */
public class Sink implements DebeziumEngine.ChangeConsumer<ChangeEvent<SourceRecord, SourceRecord>> {
    private final List<JsonConverter> converters = List.of(converter(true), converter(false));
    private final OutputStream journal;

    Sink(String name) throws IOException {
        journal = new FileOutputStream(name + ".journal", true);
    }

    public static void main(String[] names) throws IOException {
        for (String name : names) {
            Properties settings = new Properties();
            settings.load(Files.newBufferedReader(Path.of(name + ".properties")));
            new Thread(DebeziumEngine.create(Connect.class).using(settings).notifying(new Sink(name))
                .using((ok, message, error) -> {
                    new RuntimeException(name + ": " + message, error).printStackTrace();
                    Runtime.getRuntime().halt(1);
                }).build()).start();
        }
    }

    @Override
    public void handleBatch(
        List<ChangeEvent<SourceRecord, SourceRecord>> events,
        DebeziumEngine.RecordCommitter<ChangeEvent<SourceRecord, SourceRecord>> committer
    ) throws InterruptedException {
        for (var event : events) {
            SourceRecord record = event.value();
            String line = record.topic();
            for (JsonConverter converter : converters) {
                line += "\t" + json(converter, record.keySchema(), record.key());
                line += "\t" + json(converter, record.valueSchema(), record.value());
            }
            try {
                journal.write((line + "\n").getBytes(UTF_8));
            } catch (IOException error) {
                throw new UncheckedIOException(error);
            }
            if (!Files.exists(Path.of("unacknowledged"))) {
                committer.markProcessed(event);
            }
        }
        committer.markBatchFinished();
    }

    private static JsonConverter converter(boolean withSchemas) {
        JsonConverter converter = new JsonConverter();
        converter.configure(Map.of("schemas.enable", withSchemas, "replace.null.with.default", false), false);
        return converter;
    }

    private static String json(JsonConverter converter, Schema schema, Object value) {
        return value == null ? "null" : new String(converter.fromConnectData("", schema, value), UTF_8);
    }
}
