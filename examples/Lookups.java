import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;

/** Lookups with JDBC, as typed rows.  The argument is the server's JDBC URL. */
public class Lookups {
    public static void main(String[] arguments) throws SQLException {
        try (Connection connection = DriverManager.getConnection(arguments[0])) {
            // An absent key gives no row.
            print(connection, "SELECT name FROM cache_rows(NULL::users, ?)", 42L);

            print(connection, "SELECT quantity FROM cache_rows(NULL::stock, ?, ?)", 1, "tea");

            // An array is one parameter.
            print(connection, "SELECT name FROM cache_get_many(NULL::users, ?)",
                new long[] {43, 7, 42});
        }
    }

    static void print(Connection connection, String query, Object... parameters)
            throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement(query)) {
            for (int i = 0; i < parameters.length; i++) {
                statement.setObject(i + 1, parameters[i]);
            }
            List<String> values = new ArrayList<>();
            ResultSet rows = statement.executeQuery();
            while (rows.next()) {
                values.add(rows.getString(1));
            }
            System.out.println(String.join(" ", values));
        }
    }
}
